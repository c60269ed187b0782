"""A site's Spark properties, for the command line and for `spark-submit` alike."""

from footfall.settings import Settings

_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "WARN",
    "spark.driver.memory": "2g",
    "spark.driver.maxResultSize": "0",
    # Spark owns the cores, so the libraries inside a task get one each.
    "spark.executorEnv.OMP_NUM_THREADS": "1",
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    "spark.executorEnv.MKL_NUM_THREADS": "1",
}
_LOCAL_DEFAULTS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # The JVM only schedules, so a quick start is worth more than its peak speed.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


def spark_conf(settings: Settings) -> dict[str, str]:
    local = _LOCAL_DEFAULTS if settings.spark.master.startswith("local") else {}
    return _DEFAULTS | local | {key: str(value) for key, value in settings.spark.conf.items()}
