"""Runs a command in docker/Dockerfile's image, without Docker: run_in_image.py COMMAND...

Needs root on Linux, debootstrap, micromamba and overlayfs. Each step is a layer, kept in var/image
or FOOTFALL_IMAGE_FOLDER until it or a step before it changes. Mounts are private to one command,
and never inside a layer.
"""

import ast
import fcntl
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from string import Template

CHECKOUT = Path(__file__).resolve().parents[1]
DOCKERFILE = CHECKOUT / "docker/Dockerfile"
FOLDER = Path(os.environ.get("FOOTFALL_IMAGE_FOLDER", CHECKOUT / "var/image")).resolve()
LAYERS, SCRATCH = FOLDER / "layers", FOLDER / "scratch"
PRIVATELY = ("unshare", "--mount", "--pid", "--fork", "--kill-child")
DOCKER_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENTER = """
mount -t overlay overlay -o "$1" root
mount -t proc proc root/proc
shift
exec chroot "$@"
"""


@dataclass
class Image:
    layers: list[Path] = field(default_factory=list)
    arguments: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=lambda: {"PATH": DOCKER_PATH})
    user: str = "root"
    workdir: str = "/"
    entrypoint: list[str] = field(default_factory=list)

    def play(self, instruction: str, text: str) -> None:
        match instruction:
            case "FROM" if text.startswith("python:"):
                version, suite = text.removeprefix("python:").split("-slim-")
                self._add_layer(text, partial(bootstrap, version, suite))
            case "RUN":
                variables = self.arguments | download_settings()
                self._add_layer(text, partial(self.run, ["sh", "-c", text], variables))
            case "COPY":
                files = files_to_copy(*text.split())
                content = [(to, at.stat().st_mode, at.read_bytes()) for to, at in files.items()]
                self._add_layer(content, partial(copy, files))
            case "ARG":
                self.arguments |= self._assignments(text)
            case "ENV":
                self.environment |= self._assignments(text)
            case "USER":
                self.user = text
            case "WORKDIR":
                self.workdir = text
            case "ENTRYPOINT":
                self.entrypoint = json.loads(text)
            case _:
                sys.exit(f"Can't play this step without Docker: {instruction} {text}")

    def run(self, command: list[str], variables: dict[str, str], changes: Path) -> None:
        lower = ":".join(os.path.relpath(layer, SCRATCH) for layer in reversed(self.layers))
        overlay = f"lowerdir=host:{lower},upperdir={changes.name},workdir=work"
        home = "/root" if self.user == "root" else f"/home/{self.user}"
        inside = (f"--userspec={self.user}", "root", "env", f"--chdir={self.workdir}", *command)
        subprocess.run(
            [*PRIVATELY, "sh", "-ec", ENTER, "enter", overlay, *inside],
            cwd=SCRATCH,
            env={"HOME": home} | variables | self.environment,
            check=True,
        )

    def _assignments(self, text: str) -> dict[str, str]:
        expanded = Template(text).substitute(self.arguments | self.environment)
        return dict(pair.split("=", 1) for pair in shlex.split(expanded))

    def _add_layer(self, recipe: object, write: Callable[[Path], None]) -> None:
        layer = LAYERS / hashlib.sha256(repr((self, recipe)).encode()).hexdigest()[:12]
        if not layer.exists():
            write(changes := new_scratch())
            changes.rename(layer)
        self.layers.append(layer)


def steps() -> Iterator[list[str]]:
    lines = [line for line in DOCKERFILE.read_text().splitlines() if not line.startswith("#")]
    for step in filter(None, "\n".join(lines).replace("\\\n", "").splitlines()):
        yield step.split(maxsplit=1)


def bootstrap(python_version: str, suite: str, layer: Path) -> None:
    """Stands in for the published image: Debian, with Python under /usr/local."""
    subprocess.run([*PRIVATELY, "debootstrap", "--variant=minbase", suite, layer], check=True)
    shutil.rmtree(prefix := layer / "usr/local")
    create = ("micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge")
    places = ("--prefix", prefix, "--relocate-prefix", "/usr/local", "--always-copy")
    subprocess.run([*create, *places, f"python={python_version}"], check=True)
    # Docker would mount it.
    (layer / "dev/shm").chmod(0o1777)


def files_to_copy(*paths: str) -> dict[Path, Path]:
    """For each path in the image, the checkout's file."""
    *sources, target = paths
    files: dict[Path, Path] = {}
    for source in (CHECKOUT / name for name in sources):
        base = source if source.is_dir() else source.parent
        found = [at for at in [source, *sorted(source.rglob("*"))] if at.is_file() and is_sent(at)]
        if not found or not (source.is_dir() or target.endswith("/")):
            sys.exit(f"COPY needs {source} in the build context, and a folder to put it in.")
        files |= {Path(target) / at.relative_to(base): at for at in found}
    return files


def is_sent(file: Path) -> bool:
    """Whether the Dockerfile's ignore list leaves it in the build context."""
    path = file.relative_to(CHECKOUT)
    for rule in reversed(Path(f"{DOCKERFILE}.dockerignore").read_text().split()):
        if any(fnmatch(str(part), rule.removeprefix("!")) for part in (path, *path.parents)):
            return rule.startswith("!")
    return True


def copy(files: dict[Path, Path], layer: Path) -> None:
    for path, source in files.items():
        target = layer / path.relative_to("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def download_settings() -> dict[str, str]:
    """This machine's proxies and pip sources, with the files that they name under /run/host."""
    variables = {name: os.environ[name] for name in os.environ if name.lower().endswith("_proxy")}
    for name, value in pip_settings().items():
        places = (f"/run/host{at}" if at.startswith("/") else at for at in value.split())
        variables[f"PIP_{name.upper().replace('-', '_')}"] = " ".join(places)
    return variables


def pip_settings() -> dict[str, str]:
    listed = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    pairs = (line.partition(".")[2].split("=", 1) for line in listed.splitlines())
    return {n: ast.literal_eval(v) for n, v in pairs if n in ("cert", "find-links", "index-url")}


def new_scratch() -> Path:
    """Returns an empty folder for a step's changes. The host's files stay out of every layer."""
    shutil.rmtree(SCRATCH, ignore_errors=True)
    for name in ("root", "work", "changes"):
        (SCRATCH / name).mkdir(parents=True)
    files = {Path(name): Path(name) for name in ("/etc/hosts", "/etc/resolv.conf")}
    for place in filter(Path.is_absolute, map(Path, " ".join(pip_settings().values()).split())):
        files |= {Path(f"/run/host{at}"): at for at in (place, *place.glob("*")) if at.is_file()}
    copy(files, SCRATCH / "host")
    return SCRATCH / "changes"


def main(command: list[str]) -> None:
    if os.geteuid() or not all(map(shutil.which, ("debootstrap", "micromamba"))):
        sys.exit("This needs root, debootstrap and micromamba.")
    os.umask(0o022)
    LAYERS.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        image = Image()
        for instruction, text in steps():
            print(instruction, *text.split(), file=sys.stderr)
            image.play(instruction, text)
        for stale in set(LAYERS.iterdir()) - set(image.layers):
            shutil.rmtree(stale)
        image.run([*image.entrypoint, *command], {}, new_scratch())


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
