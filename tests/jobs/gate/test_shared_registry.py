"""The registry is shared, and people move folders, delete versions and register their own."""

import shutil
import sqlite3
from contextlib import closing

import mlflow
import pytest

from footfall.errors import FootfallError
from footfall_jobs.tracking.retention import delete_old_versions
from support.gate import GateSite
from support.sites import day

pytestmark = pytest.mark.slow


class Constant(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input: list[str], params=None):
        return model_input


def register_again(site, times):
    """A setting that travels with the model gives a new version, without training."""
    settings = site.path.read_text()
    for _ in range(times):
        gap_s = max(int(version.version) for version in site.versions())
        site.path.write_text(f"matching.merge_gap_s = {gap_s}\n{settings}")
        site.run()
    site.path.write_text(settings)


def model_folders(site):
    return sorted(site.folder.glob("var/mlartifacts/mall-next-shop/models/*/artifacts/MLmodel"))


def test_a_copy_of_the_folder_deletes_only_its_own_files(site, tmp_path):
    before = site.next_shop_accuracy(), model_folders(site)
    copy = GateSite(shutil.copytree(site.folder, tmp_path / "copy"), "retention.keep_versions = 1")
    register_again(copy, 2)
    assert [int(version.version) for version in copy.versions()] == [3, 2]
    assert len(model_folders(copy)) == 2
    assert (site.next_shop_accuracy(), model_folders(site)) == before


def test_a_moved_folder_serves_at_once_and_has_nothing_to_redo(site, tmp_path):
    before = site.next_shop_accuracy()
    moved = GateSite(site.folder.rename(tmp_path / "moved, with a space"))
    assert moved.next_shop_accuracy() == before
    assert "train" not in moved.run()
    assert moved.aliases() == {"champion": 1}


def test_in_a_shared_store_a_copy_owns_nothing_and_a_moved_folder_everything(site, tmp_path):
    shared = f'tracking.uri = "sqlite:///{tmp_path}/shared.db"'
    site.configure(shared)
    site.run()
    register_again(site, 2)

    def versions_deleted_by(site):
        with site.registry() as registry:
            return delete_old_versions(registry, 1)

    assert (
        versions_deleted_by(GateSite(shutil.copytree(site.folder, tmp_path / "copy"), shared)) == 0
    )
    assert versions_deleted_by(GateSite(site.folder.rename(tmp_path / "moved"), shared)) == 1


def test_retention_spares_files_that_another_version_uses(site):
    register_again(site, 4)
    with site.registry() as registry:
        by_number = {int(version.version): version for version in registry.versions()}
        registry.client.copy_model_version("models:/mall-next-shop/1", "frozen")
        mlflow.register_model(by_number[2].source, "campaign")
        assert delete_old_versions(registry, 1) == 1
        assert [int(version.version) for version in registry.versions()] == [5, 4, 2, 1]
        for name in ("frozen", "campaign"):
            assert mlflow.pyfunc.load_model(f"models:/{name}/1", True).metadata.model_id
    assert len(model_folders(site)) == 4


@pytest.mark.parametrize("lost", ["version", "files", "registered model"])
def test_a_deleted_champion_is_registered_again_without_training(site, lost):
    before = site.next_shop_accuracy()
    with site.registry() as registry:
        if lost == "version":
            registry.client.delete_model_version(registry.name, "1")
        elif lost == "files":
            shutil.rmtree(model_folders(site)[0].parent)
        else:
            registry.client.delete_registered_model(registry.name)
    with pytest.raises(FootfallError, match="run `footfall run next-shop`"):
        site.next_shop_accuracy()
    assert site.run()[-1] == "promote"
    assert (site.next_shop_accuracy(), site.run()) == (before, [])


def test_with_the_champion_deleted_the_previous_one_judges_the_night(site):
    register_again(site, 1)
    with site.registry() as registry:
        registry.client.delete_model_version(registry.name, "2")
    site.deliver_days([7], step=5)
    site.run("window")
    assert (site.aliases(), list(site.window.left_out)) == ({"champion": 1}, [day(7)])


def test_with_no_version_left_the_lakes_copy_judges_the_night(site):
    with site.registry() as registry:
        registry.client.delete_model_version(registry.name, "1")
    site.deliver_days([7], step=5)
    site.run()
    assert [event["event"] for event in site.events()] == ["model_flagged", "model_degraded"]
    assert site.next_shop_accuracy() > 0.8


def test_a_champion_registered_by_hand_stays_and_every_command_says_so(site):
    with site.registry() as registry:
        with mlflow.start_run(experiment_id=registry.experiment_id()):
            logged = mlflow.pyfunc.log_model(
                name="own", python_model=Constant(), pip_requirements=[]
            )
        registry.set_alias("champion", mlflow.register_model(logged.model_uri, registry.name))
    message = "version 2 wasn't trained by footfall"
    site.configure("retention.keep_versions = 1")
    site.deliver_days([7])
    site.run()
    assert site.aliases() == {"champion": 2, "challenger": 3}
    assert message in site.texts("model_not_promoted")[0]
    assert message in site.command("status").output
    assert message in site.command("rollback", "next-shop").output
    with pytest.raises(FootfallError, match=message):
        site.next_shop_accuracy()

    with site.registry() as registry:
        registry.set_alias("champion", None)
    assert site.run()[0] == "promote"
    assert site.next_shop_accuracy() > 0.8


def test_after_a_rollback_no_run_says_that_the_training_was_promoted(site):
    site.deliver_days([7])
    site.run()
    site.command("rollback", "next-shop")
    with site.registry() as registry:
        registry.client.delete_model_version(registry.name, "2")
    site.run()
    assert site.aliases()["champion"] == 1
    assert "is challenger. It was rolled back." in site.texts("model_not_promoted")[0]
    with site.registry() as registry:
        found = f"tags.newest_day = '{day(7)}'"
        runs = registry.client.search_runs([registry.experiment_id()], found)
    said = [(run.data.tags["promoted"], run.data.metrics["promotion/promoted"]) for run in runs]
    assert said == [("false", 0)] * 2


def test_a_database_of_an_older_mlflow_names_the_step_that_upgrades_it(site):
    with closing(sqlite3.connect(site.folder / "var/mlflow.db")) as database, database:
        database.execute("update alembic_version set version_num = '451aebb31d03'")
    with pytest.raises(FootfallError, match=r"run `mlflow db upgrade sqlite:///.+mlflow\.db`"):
        site.run()
