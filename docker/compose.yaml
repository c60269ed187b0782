# Airflow, a Spark cluster, MLflow and PostgreSQL on one host. `docker/write-env` makes the secrets.
name: footfall

x-footfall: &footfall
  image: footfall:0.1.0
  pull_policy: never # spark-master builds it for all
  restart: unless-stopped

x-health: &health
  interval: 15s
  timeout: 20s
  retries: 8
  start_period: 120s

# An Airflow command takes 3 s of CPU time, and about 30 s on two cores while the stack starts.
x-airflow-health: &airflow-health
  interval: 60s
  timeout: 90s
  retries: 5
  start_period: 180s

# With no value, each comes from the shell or .env, and stays unset if it is in neither.
x-s3: &s3
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_ENDPOINT_URL:
  AWS_REGION:
  AWS_DEFAULT_REGION:

x-sites: &sites ${FOOTFALL_SITES:?run docker/write-env}:/sites

x-airflow: &airflow
  <<: *footfall
  environment: &airflow-environment
    FOOTFALL_SITES: /sites
    AIRFLOW_HOME: /var/lib/airflow
    AIRFLOW_ADMIN_PASSWORD: ${AIRFLOW_ADMIN_PASSWORD:?run docker/write-env}
    AIRFLOW__API__SECRET_KEY: ${AIRFLOW_API_SECRET:?run docker/write-env}
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?run docker/write-env}
    AIRFLOW__CORE__DAGS_FOLDER: /opt/footfall/dags
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow-api:8080/execution/
    AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?run docker/write-env}
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /var/lib/airflow/passwords.json
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://footfall:${POSTGRES_PASSWORD:?run docker/write-env}@postgres/airflow
  volumes: [*sites, "airflow:/var/lib/airflow"]
  depends_on:
    airflow-init: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:17.5-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: footfall
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/write-env}
      POSTGRES_DB: airflow
    configs:
      - {source: mlflow-database, target: /docker-entrypoint-initdb.d/mlflow.sql}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, footfall, --dbname, mlflow]

  mlflow:
    <<: *footfall
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 2
      --artifacts-destination ${MLFLOW_ARTIFACTS_DESTINATION:-/var/lib/mlflow}
      --allowed-hosts mlflow:5000,127.0.0.1:5000,localhost:5000
    environment:
      <<: *s3
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://footfall:${POSTGRES_PASSWORD:?run docker/write-env}@postgres/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/var/lib/mlflow"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, "http://127.0.0.1:5000/health"]

  spark-master:
    <<: *footfall
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        UID: ${FOOTFALL_UID:?run docker/write-env}
    command: spark-class org.apache.spark.deploy.master.Master --host spark-master --webui-port 8081
    environment:
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false
    ports: ["127.0.0.1:8081:8081"]
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, "http://spark-master:8081/json/"]

  spark-worker:
    <<: *footfall
    command: >-
      spark-class org.apache.spark.deploy.worker.Worker spark://spark-master:7077
      --cores ${WORKER_CORES:-2} --memory 2g --webui-port 8082 --work-dir /tmp/spark
    environment:
      <<: *s3
      SPARK_WORKER_OPTS: -Dspark.worker.cleanup.enabled=true
    deploy:
      replicas: 2
    volumes: [*sites]
    depends_on:
      spark-master: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "curl --fail http://$$(hostname):8082/json/"]

  airflow-init:
    <<: *airflow
    restart: "no"
    command:
      - bash
      - -ec
      - |
        umask 077
        echo "{\"admin\": \"$$AIRFLOW_ADMIN_PASSWORD\"}" > /var/lib/airflow/passwords.json
        airflow db migrate
        airflow pools set footfall 2 "Stages of all sites"
    depends_on:
      postgres: {condition: service_healthy}
      mlflow: {condition: service_healthy}
      spark-master: {condition: service_healthy}

  airflow-api:
    <<: *airflow
    command: airflow api-server --port 8080
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, "http://127.0.0.1:8080/api/v2/monitor/health"]

  airflow-scheduler:
    <<: *airflow
    command: airflow scheduler --skip-serve-logs
    environment:
      <<: [*airflow-environment, *s3] # the tasks run here
    healthcheck:
      <<: *airflow-health
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

  airflow-dag-processor:
    <<: *airflow
    command: airflow dag-processor
    healthcheck:
      <<: *airflow-health
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

configs:
  mlflow-database:
    content: CREATE DATABASE mlflow;

volumes:
  airflow:
  mlflow:
  postgres:
