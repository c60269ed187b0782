"""The methods of footfall, as plain functions on Arrow, NumPy and pandas.

Imports inside this package are relative: each registered model carries its own copy of it under
a name of its own, so that models of different ages can share a process.
"""

__version__ = "0.1.0"
