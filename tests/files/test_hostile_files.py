"""Small files that would take gigabytes or crash a library are refused in one line, in little memory."""

import gzip
import io
import json
import tarfile
import tracemalloc
import zipfile

import pytest
import yaml

from tests.files.test_dumps import refusal
from tests.support.checking import check, run_pending, run_plan
from tests.support.devices import gpu_template, request, resource_slice
from tests.support.manifests import write_objects
from tests.support.objects import budget, node, pending, pod, running, spread, workload
from tests.support.pools import capacity_pool

MIB = 1024**2
NODE = json.dumps(node("a")).encode()


def tar_header(kind, size):
    header = tarfile.TarInfo("header")
    header.type, header.size = kind, size
    return header.tobuf(tarfile.USTAR_FORMAT)


def tar_with_a_huge(kind):
    return gzip.compress(tar_header(kind, 256 * MIB)) + gzip.compress(b"a" * MIB) * 256


def tar_with_chained(kind):
    return (tar_header(kind, 10) + b"10 path=a\n".ljust(tarfile.BLOCKSIZE, b"\0")) * 3_000 + bytes(10_240)


def zip_with(*, version=20, name=b"xx.json", method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        member = zipfile.ZipInfo("é.json")  # which marks the name as UTF-8
        member.extract_version = version
        archive.writestr(member, NODE, method)
    return packed.getvalue().replace("é.json".encode(), name)


def aliased(template):
    return f"text: &a {'a' * 500_000}\n{template % ', '.join(['*a'] * 3_000)}".encode()


FILES = {
    "a huge long name": (lambda: tar_with_a_huge(tarfile.GNUTYPE_LONGNAME), "tar headers are over 64 KiB"),
    "a huge long link": (lambda: tar_with_a_huge(tarfile.GNUTYPE_LONGLINK), "tar headers are over 64 KiB"),
    "a huge PAX header": (lambda: tar_with_a_huge(tarfile.XHDTYPE), "tar headers are over 64 KiB"),
    "a huge global header": (lambda: tar_with_a_huge(tarfile.XGLTYPE), "tar headers are over 64 KiB"),
    "chained long names": (lambda: tar_with_chained(tarfile.GNUTYPE_LONGNAME), "tar headers are over 64 KiB"),
    "chained PAX headers": (lambda: tar_with_chained(tarfile.XHDTYPE), "tar headers are over 64 KiB"),
    "an unknown zip version": (lambda: zip_with(version=99), "not a complete zip file"),
    "a bad zip name": (lambda: zip_with(name=b"\xff\xfe.json"), "not a complete zip file"),
    "a zip whose blocks have no limit": (lambda: zip_with(method=zipfile.ZIP_BZIP2), "unzip the archive first"),
    "a number of 5,000 digits": (lambda: b'{"kind": "Pod", "spec": %s}' % (b"9" * 5_000), "thousands of digits"),
    "a maxSkew of 64 bits": (lambda: json.dumps(pod(**spread(maxSkew=2**63))).encode(), "maxSkew"),
    "a slash in a driver": (lambda: json.dumps(resource_slice("a", 1, driver="a/b")).encode(), "driver"),
    "an aliased string": (lambda: aliased("kind: Pod\nmetadata: {name: a}\nspec: {x: [%s]}"), "alias"),
    "a huge limit": (lambda: json.dumps(capacity_pool(limits={"nodes": 10**30})).encode(), "more than 64 bits"),
    "a huge node": (
        lambda: yaml.safe_dump(capacity_pool(node={"allocatable": {"cpu": -(10**30)}})).encode(),
        "more than 64 bits",
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_the_file_is_refused(name, tmp_path):
    content, cause = FILES[name]
    (path := tmp_path / "dump").write_bytes(content())
    asked = write_objects(tmp_path / "pod.yaml", [pod()])
    tracemalloc.start()
    try:
        result = check("--podspec", asked, "--from", path)
        _, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert cause in refusal(result)
    assert most < 50 * MIB


def test_the_zip_is_read_without_those_faults(tmp_path):
    (path := tmp_path / "dump").write_bytes(zip_with())
    assert check("--podspec", write_objects(tmp_path / "pod.yaml", [pod()]), "--from", path).stdout == "4\n"


@pytest.mark.parametrize("amount", ["NaN%", "inf%", -1, "-1%", "1e3%", "\uff15%", "%"])
@pytest.mark.parametrize("field", ["minAvailable", "maxUnavailable", "maxSurge"])
def test_an_amount_that_the_api_server_would_refuse_is_refused(field, amount, tmp_path):
    rolling = workload("Deployment", strategy={"rollingUpdate": {field: amount}})
    faulty = rolling if field == "maxSurge" else budget(**{field: amount})
    path = write_objects(tmp_path / "cluster.yaml", [node("a"), node("b"), running("web", "a"), faulty])
    assert field in refusal(run_plan("--drain", "a", "--from", path))


def test_a_huge_integer_in_a_release_is_refused(tmp_path):
    cluster = write_objects(tmp_path / "cluster.yaml", [node("a"), running("web", "a")])
    release = write_objects(tmp_path / "release.yaml", [gpu_template(request(count=10**30))])
    assert "more than 64 bits" in refusal(run_plan("-f", release, "--from", cluster))


def test_a_pending_pod_with_a_huge_request_is_told_what_would_fit(tmp_path):
    cluster = write_objects(tmp_path / "cluster.yaml", [node("a"), pending("web", "1e50")])
    assert "the request is 4 cpu instead of" in run_pending("--from", cluster).stdout
