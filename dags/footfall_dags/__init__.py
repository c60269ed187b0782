"""What runs when, for Airflow 3."""
