"""`push`, `pull` and `--base` with a registry."""

import json
import random

import pytest

from support import vendors
from support.files import sha256, snapshot, write_sums
from support.images import OCI, Image, write_base
from support.installs import overwrite
from support.machine import script, write

NOISE = random.Random(2).randbytes(1 << 20)


@pytest.fixture
def bundle(install):
    folder = install.bundle(vendors.wheel_entry("app", "1.0", files={"app/data": NOISE}))
    write(folder / "Extras/empty.txt", "")
    write_sums(folder)
    write(folder / "SHA256SUMS.sig", "a signature")
    return folder


def log_in(dlenv, **settings):
    write(dlenv.cwd / "user/.docker/config.json", "\ufeff" + json.dumps(settings))


def test_a_bundle_goes_there_and_back(dlenv, registry, bundle):
    assert dlenv.json("push", bundle, registry.address)["present"] == 0
    assert dlenv.json("push", bundle, registry.address)["files"] == 0
    other = dlenv.elsewhere()
    for _ in range(2):
        other("pull", registry.address)
        assert snapshot(dlenv.cwd / "stack") == snapshot(bundle)
    write(dlenv.cwd / "stack/dlenv.lock", "mine")
    assert "not this bundle's" in other("pull", registry.address, code=2).stderr
    assert (dlenv.cwd / "stack/dlenv.lock").read_text() == "mine"


def test_an_image_serves_as_a_base_and_comes_back(dlenv, registry, bundle):
    base = write_base(dlenv.cwd / "base")
    digest = dlenv.json("push", f"{base}:1", registry.address)["digest"]
    assert digest == Image(base).entry["digest"]
    platforms = [("unknown", "unknown"), ("linux", "amd64"), ("windows", "amd64")]
    entries = [
        Image(base).entry | {"platform": {"os": system, "architecture": arch}}
        for system, arch in platforms
    ]
    registry.manifests["all"] = json.dumps({"manifests": entries}).encode()
    everything = registry.address.replace("stack:1", "stack:all")
    dlenv("pull", everything, "--arch=amd64", "-o", "pulled")
    assert Image(dlenv.cwd / "pulled").layers == Image(base).layers
    assert "0 images" in dlenv("pull", everything, "--arch=aarch64", code=2).stderr
    pinned = f"{registry.address}@{digest}"
    assert (
        dlenv.json("export", bundle, "--format=oci", "--base", pinned, "-o", "i")["base"] == digest
    )
    assert dlenv.json("push", "i", registry.address)["present"] == 1
    registry.manifests[digest] += b" "
    assert "another manifest" in dlenv("pull", pinned, code=5).stderr


def test_dockers_types_become_ocis(dlenv, registry):
    dlenv("push", write_base(dlenv.cwd / "base"), registry.address)
    manifest = json.loads(registry.manifests["1"])
    manifest["mediaType"] = "application/vnd.docker.distribution.manifest.v2+json"
    manifest["layers"][0]["mediaType"] = "application/vnd.docker.image.rootfs.diff.tar.gzip"
    registry.manifests["1"] = json.dumps(manifest).encode()
    dlenv("pull", registry.address)
    pulled = Image(dlenv.cwd / "stack").manifest
    assert pulled["layers"][0]["mediaType"] == f"{OCI}.layer.v1.tar+gzip"


@pytest.mark.parametrize("login", ["basic", "token"])
def test_the_login_comes_from_dockers_settings(dlenv, registry, bundle, login):
    registry.login = login
    assert "docker login" in dlenv("push", bundle, registry.address, code=4).stderr
    log_in(
        dlenv,
        auths={"other": {"auth": "eDp5"}, f"https://{registry.host}/v1/": {"auth": registry.basic}},
    )
    done = dlenv("-v", "push", bundle, registry.address)
    assert "cret" not in done.stderr and registry.basic not in done.stderr
    dlenv.elsewhere()("pull", registry.address, code=0)
    assert snapshot(dlenv.cwd / "stack") == snapshot(bundle)


def test_a_credential_helper_and_a_token_that_runs_out(dlenv, registry):
    registry.login, registry.token_life = "token", 8
    answer = json.dumps({"Username": "ada", "Secret": "s3:cret"})
    script(
        dlenv.cwd / "bin/docker-credential-lab",
        f"[ \"$1 $(cat)\" = 'get {registry.host}' ] && echo '{answer}'",
    )
    dlenv.env["PATH"] += f":{dlenv.cwd}/bin"
    log_in(dlenv, auths={registry.host: {}}, credsStore="lab")
    dlenv("push", write_base(dlenv.cwd / "base"), registry.address)
    assert "1" in registry.manifests and registry.site.paths().count("/token") > 1


def test_a_broken_upload_goes_on_where_it_stopped(dlenv, registry, bundle):
    registry.cuts = 1
    dlenv("push", bundle, registry.address)
    assert f"sha256:{sha256(next(bundle.glob('Wheels/*')))}" in registry.blobs
    assert 1.5 < registry.received / len(NOISE) < 1.6


def test_an_upload_whose_end_is_lost_is_not_sent_again(dlenv, registry, bundle):
    registry.lost_ends = 3
    dlenv("push", bundle, registry.address)
    assert f"sha256:{sha256(next(bundle.glob('Wheels/*')))}" in registry.blobs
    assert registry.received / len(NOISE) < 1.1


def test_damage_on_either_side_is_found(dlenv, registry, bundle):
    dlenv("push", bundle, registry.address)
    wheel = next(bundle.glob("Wheels/*"))
    name = f"sha256:{sha256(wheel)}"
    overwrite(wheel)
    registry.blobs[name] = wheel.read_bytes()
    dlenv("pull", registry.address, code=5)
    del registry.blobs[name]
    assert wheel.name in dlenv("push", bundle, registry.address, code=5).stderr
    registry.manifests["1"] = registry.manifests["1"].replace(b'"Extras/', b'"../')
    assert "whose name" in dlenv("pull", registry.address, code=5).stderr
    assert not (dlenv.cwd / "stack").exists()


@pytest.mark.parametrize("rest", ["", "/Upper", "/a//b", "/a:", "/a:-x", "/a@sha256:12", "/../a"])
def test_a_bad_address_is_refused_before_any_request(dlenv, registry, rest):
    assert "names no image" in dlenv("pull", f"oci://{registry.host}{rest}", code=2).stderr
    assert "s3cret" not in dlenv("pull", f"oci://a:s3cret@{registry.host}{rest}", code=2).stderr
    assert registry.site.requests == []
