"""Ask both champions. Needs MLFLOW_TRACKING_URI, and the site's name as the argument."""

import sys

import mlflow
import pandas as pd

site = sys.argv[1]

next_shop = mlflow.pyfunc.load_model(f"models:/{site}-next-shop@champion")
visits = pd.DataFrame(
    {
        "user_id": ["a", "a"],
        "shop_id": ["s_001", "s_002"],
        "arrived_at": ["2018-01-07 14:00", "2018-01-07 14:20"],
    }
)
print(next_shop.predict(visits, params={"top_k": 3}).to_string(index=False))

locate = mlflow.pyfunc.load_model(f"models:/{site}-locate@champion")
scans = pd.DataFrame(
    {
        "time_stamp": ["2018-01-07 14:20"],
        "mall_id": ["m_1"],
        "wifi_infos": ["b_10172|-33|true;b_10178|-51|false"],
    }
)
print(locate.predict(scans, params={"top_k": 3}).to_string(index=False))
