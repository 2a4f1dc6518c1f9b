"""Solving and installing real conda-forge packages, beside micromamba."""

import json
import subprocess

from bench.channel import (
    CHANNEL,
    ENVIRONMENT,
    MIRROR,
    OVERRIDES,
    TARGET,
    asked,
    micromamba_at,
    real_packages,
    real_repodata,
)
from bench.harness import DLENV, nginx, race, remove, timed, verdict

COPIES = 10
# The whole channel has some builds of each package that this part of it lacks, and far more names.
OLDER_COPIES = 3


def enlarge(source, target):
    """Each record again as older builds, and under other names."""
    repodata = json.loads(source.read_text())
    for key, suffix in (("packages", ".tar.bz2"), ("packages.conda", ".conda")):
        records = dict(repodata[key])
        for record in repodata[key].values():
            for copy in range(1, COPIES):
                if copy <= OLDER_COPIES:
                    other = record | {"build": f"{record['build']}x{copy}", "timestamp": copy}
                else:
                    other = record | {"name": f"{record['name']}-copy{copy}"}
                records[f"{other['name']}-{other['version']}-{other['build']}{suffix}"] = other
        repodata[key] = dict(sorted(records.items()))
    target.parent.mkdir(parents=True)
    target.write_text(json.dumps(repodata, separators=(",", ":")))
    subprocess.run(["zstd", "-q", "--rm", target], check=True)
    return len(repodata["packages"]) + len(repodata["packages.conda"])


def compare_solving(work, label, root, rounds):
    with nginx(root) as url:
        contenders = {
            "dlenv": [DLENV, "lock", *asked(ENVIRONMENT), *TARGET, f"--mirror={url}"],
            "micromamba": [
                *micromamba_at(f"{url}/conda/conda-forge"),
                "-n",
                "x",
                "--dry-run",
                *ENVIRONMENT,
            ],
        }
        for state, forgotten in (
            ("cold", ["dlenv.lock", "home", "mamba"]),
            ("warm", ["dlenv.lock"]),
        ):
            if state == "warm":
                timed(contenders["dlenv"], work)

            def forget(_, names=forgotten):
                remove(*(work / name for name in names))

            print(f"solving, {label}, {state}:")
            times = race(work, contenders, forget, rounds, OVERRIDES)
            ours, theirs = times["dlenv"], times["micromamba"]
            verdict("time over micromamba's", ours.seconds / theirs.seconds, at_most=1)
            verdict("memory over micromamba's", ours.mib / theirs.mib, at_most=1)


def compare_installing(work):
    """Both take the bundle's files, with no cache, and compile bytecode."""
    remove(work / "dlenv.lock")
    with nginx(MIRROR) as url:
        timed([DLENV, "lock", *asked(ENVIRONMENT), *TARGET, f"--mirror={url}"], work)
        real_packages(work / "dlenv.lock")
        timed([DLENV, "bundle", "--lock=dlenv.lock", "-o", "bundle", f"--mirror={url}"], work)
    packages = json.loads((work / "dlenv.lock").read_text())["artifacts"]
    lines = [
        f"{(work / 'bundle/Conda' / p['conda']['subdir'] / p['file']).as_uri()}#{p['sha256']}"
        for p in packages
    ]
    (work / "explicit.txt").write_text("\n".join(["@EXPLICIT", *lines, ""]))
    contenders = {
        "dlenv": [DLENV, "install", "bundle", "--prefix=prefix", "--no-selftest"],
        "micromamba": [
            *micromamba_at("./bundle/Conda"),
            "-p",
            work / "prefix",
            "--offline",
            "-f",
            "explicit.txt",
        ],
    }
    print(f"installing {len(packages)} packages:")
    stale = [work / name for name in ("home", "mamba", "prefix")]
    times = race(work, contenders, lambda _: remove(*stale), rounds=7)
    verdict(
        "speed over micromamba's",
        times["micromamba"].seconds / times["dlenv"].seconds,
        at_least=1.25,
    )


def run(work):
    real_repodata()
    compare_solving(work, "real repodata", MIRROR, rounds=5)
    count = sum(
        enlarge(
            CHANNEL / subdir / "repodata.json",
            work / "large/conda/conda-forge" / subdir / "repodata.json",
        )
        for subdir in ("linux-64", "noarch")
    )
    compare_solving(work, f"{count} records", work / "large", rounds=3)
    compare_installing(work)
