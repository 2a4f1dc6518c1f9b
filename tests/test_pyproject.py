"""pyproject.toml, setup.py and a project's folder as the request."""

import json

import pytest

from support.files import WINDOWS
from support.sources import project as tree_of
from support.sources import write_tree
from support.wheelhouse import Index

BACKEND = '[build-system]\nrequires = ["setuptools"]\n'
SAMPLE = """\
[project]
name = "My.App"
requires-python = ">=3.10"
dependencies = [
    "a>=1",  # why
    "b ; sys_platform == 'win32'",
]
[project.optional-dependencies]
Train_GPU = ["c[fast]<3", "d ; extra == 'train-gpu'"]
all = ["my-app[train-gpu, all]", "e"]
[dependency-groups]
test = ["f", {include-group = "Lint"}]
lint = ["g", "my_app[train-gpu]", {include-group = "test"}]
"""


def listing(*dependencies, rest=""):
    return f'[project]\nname = "app"\ndependencies = {json.dumps(dependencies)}\n{rest}'


def poetry(dependencies, rest=""):
    return f'[tool.poetry]\nname = "app"\n[tool.poetry.dependencies]\n{dependencies}\n{rest}'


def test_dependencies_extras_and_groups(project):
    project.write(SAMPLE)
    train = ["a>=1", "c[fast]<3", "d"]
    assert project.read().texts == ["a>=1"]
    assert project.read(target=WINDOWS).texts == ["a>=1", "b"]
    assert project.read(extras=["all"]).texts == [*train, "e"]
    assert project.read(groups=["test"]).texts == [*train, "f", "g"]
    assert "it has train-gpu, all" in project.refusal(extras=["gpu"])
    assert "it has test, lint" in project.refusal(groups=["dev"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(project, encoding):
    project.write("").write_bytes(SAMPLE.replace("\n", "\r\n").encode(encoding))
    assert project.read().texts == ["a>=1"]


def test_a_package_is_asked_for_itself_as_editable(project):
    project.write(SAMPLE + BACKEND)
    itself = project.read(extras=["all"]).wants["my-app"]
    assert itself.items() >= {
        ("text", "my-app[all]"),
        ("where", str(project.folder)),
        ("editable", True),
    }
    without = project.read(only_deps=True)
    assert (without.texts, without["excluded"]) == (["a>=1"], ["my-app"])
    project.write(SAMPLE + BACKEND + "[tool.uv]\npackage = false")
    assert project.read().texts == ["a>=1"]


def test_what_only_a_build_can_tell_is_left_to_it(project):
    project.write("", "old/setup.py")
    assert project.read("old/setup.py", extras=["any"]).wants[""]["text"] == "[any]"
    assert "leave out --only-deps" in project.refusal("old/setup.py", only_deps=True)
    project.write("""
        [project]
        name = "app"
        dynamic = ["dependencies"]
        [tool.uv]
        sources.a.index = "corp"
        index = [{name = "corp", url = "https://corp.invalid/simple", explicit = true}]
    """)
    asked = project.read()
    assert asked.texts == ["app"]
    assert asked["constraints"][0]["index"] == "https://corp.invalid/simple"


def test_a_folder_gives_its_most_exact_file(project):
    assert "has no lock file" in project.refusal(".")
    project.write("[tool.ruff]")
    assert "lists no dependencies" in project.refusal(".")
    project.write("a==1", "requirements.txt")
    assert project.read(".").texts == ["a==1"]
    project.write("", "setup.py")
    assert project.read(".").texts == ["", "a==1"]
    project.write(listing("a"))
    assert project.read(".").texts == ["a", "app"]
    project.write('lock-version = "1.0"\npackages = []', "pylock.toml")
    assert project.read(".").texts == []


def test_uvs_sources(project):
    project.write("", "deep/setup.py")
    sources = """
        [tool.uv.sources]
        a = {git = "https://host.invalid/a.git", tag = "rel/1", subdirectory = "py"}
        b = [
            {url = "https://host.invalid/b-1-py3-none-win32.whl", marker = "os_name == 'nt'"},
            {url = "https://host.invalid/b-1.tar.gz"},
        ]
        Lib = {path = "lib", editable = true}
    """
    project.write(listing("a[x]>=1", "b", "lib", rest=sources))
    project.write(
        '[project]\nname = "lib"\ndependencies = ["deep"]\n'
        '[tool.uv.sources]\ndeep.path = "../deep"',
        "lib/pyproject.toml",
    )
    wants = project.read().wants
    assert [wants["a"][key] for key in ("text", "where", "ref", "subdirectory")] == [
        "a[x]",
        "https://host.invalid/a.git",
        "rel/1",
        "py",
    ]
    assert wants["b"]["where"].endswith("b-1.tar.gz")
    assert (wants["lib"]["editable"], wants["deep"]["editable"]) == (True, False)
    assert wants["deep"]["where"] == str(project.folder / "deep")


def test_a_workspaces_members_never_come_from_an_index(project):
    project.write("""
        [tool.uv]
        workspace = {members = ["libs/*"], exclude = ["libs/old"]}
        sources = {core.workspace = true, notes.workspace = true}
        index = [{url = "https://corp.invalid/simple"}]
    """)
    project.write(listing("core[x]", "notes") + BACKEND, "libs/app/pyproject.toml")
    core = '[project]\nname = "core"\noptional-dependencies.x = ["a"]\n'
    project.write(core + BACKEND, "libs/core/pyproject.toml")
    project.write('[project]\nname = "notes"\ndependencies = ["b"]', "libs/notes/pyproject.toml")
    project.write("not TOML", "libs/old/pyproject.toml")
    member = project.read("libs/app")
    assert member.texts == ["a", "app", "b", "core[x]"]
    assert member.wants["core"]["where"] == str(project.folder / "libs/core")
    assert member["excluded"] == ["notes"]
    assert member["extra_indexes"] == ["https://corp.invalid/simple"]
    assert set(project.read().wants) == {"a", "app", "b", "core"}


@pytest.mark.parametrize(
    ("settings", "index", "extra", "flat"),
    [
        (
            '[[tool.uv.index]]\nurl = "{0}"\n[[tool.uv.index]]\nurl = "{1}"\ndefault = true',
            1,
            [0],
            [],
        ),
        ('[[tool.uv.index]]\nurl = "{0}"\nexplicit = true', None, [], []),
        ('[[tool.uv.index]]\nurl = "{0}"\nformat = "flat"', None, [], [0]),
        ('[tool.uv]\nindex-url = "{0}"\nextra-index-url = ["{1}"]', 0, [1], []),
        ('[tool.poetry]\nsource = [{{url = "{0}"}}, {{url = "{1}"}}]', 1, [0], []),
        ('[tool.poetry]\nsource = [{{url = "{0}"}}, {{name = "PyPI"}}]', None, [0], []),
        ('[tool.poetry]\nsource = [{{url = "{0}", priority = "supplemental"}}]', None, [0], []),
        ('[tool.poetry]\nsource = [{{url = "{0}", priority = "explicit"}}]', None, [], []),
        ('[tool.pdm]\nsource = [{{name = "pypi", url = "{0}"}}, {{url = "{1}"}}]', 0, [1], []),
    ],
)
def test_indexes(project, settings, index, extra, flat):
    urls = ["https://one.invalid/simple", "https://two.invalid/simple"]
    project.write(listing("a", rest=settings.format(*urls)))
    asked = project.read()
    assert asked.get("index") == (None if index is None else urls[index])
    assert asked["extra_indexes"] == [urls[number] for number in extra]
    assert asked["find_links"] == [urls[number] for number in flat]


def test_the_indexes_of_uv_toml_count(project):
    project.write(listing("a"))
    project.write('[[index]]\nurl = "https://corp.invalid/simple"', "uv.toml")
    assert project.read()["extra_indexes"] == ["https://corp.invalid/simple"]


def test_poetrys_constraints(project):
    cases = {
        "^1.2.3": ">=1.2.3,<2",
        "^0.2.3": ">=0.2.3,<0.3",
        "^0.0.3": ">=0.0.3,<0.0.4",
        "^0.0": ">=0.0,<0.1",
        "^0": ">=0,<1",
        "^2.1.0+cu118": ">=2.1.0,<3",
        "~1.2.3": ">=1.2.3,<1.3",
        "~1": ">=1,<2",
        "~=1.2": ">=1.2,<2",
        "*": "",
        "1.2.*": "==1.2.*",
        "2.1.0+cu118": "==2.1.0+cu118",
        ">= 1.2 < 1.5, != 1.3": ">=1.2,<1.5,!=1.3",
        "^1.2 || ^2": ">=1.2,<3",
        "^1.2 || ^4.0": "!=2.*,!=3.*,>=1.2,<5",
        ">=1,<1.3 | 1.5.*": "!=1.3.*,!=1.4.*,>=1,<1.6",
        ">=1,<2 || >2": "!=2,>=1",
        "1.2 || 1.4": "==1.4",
    }
    project.write(poetry("\n".join(f'p{n:02} = "{text}"' for n, text in enumerate(cases))))
    assert [each["text"][3:] for each in project.read()["requirements"]] == list(cases.values())


def test_poetrys_dependencies_extras_and_groups(project):
    project.write(
        poetry(
            """
            python = ">=3.9,<3.11 || 3.11"
            a = [{version = "1", python = "<3.11"}, {version = "2", python = "^3.11"}]
            b = {version = "*", platform = "win32"}
            c = {version = "^1", optional = true, extras = ["x"], source = "Corp"}
            d = {git = "git@host.invalid:me/d.git", branch = "main", markers = "os_name != 'nt'"}
            """,
            """
            [tool.poetry.extras]
            more = ["C"]
            [tool.poetry.group.test.dependencies]
            e = "*"
            [tool.poetry.dev-dependencies]
            f = "*"
            [[tool.poetry.source]]
            name = "corp"
            url = "https://corp.invalid/simple"
            priority = "explicit"
            """,
        )
    )
    assert project.read().texts == ["a==2", "d"]
    assert project.read(target=WINDOWS).texts == ["a==1", "b"]
    asked = project.read(extras=["more"], groups=["test", "dev"])
    assert asked.texts == ["a==2", "c[x]>=1,<2", "d", "e", "f"]
    assert asked.wants["c"]["index"] == "https://corp.invalid/simple"
    assert asked.wants["d"]["where"] == "ssh://git@host.invalid/me/d.git"


def test_poetrys_table_says_where_pep_621s_dependencies_come_from(project):
    details = """
        [tool.poetry]
        dependencies = {a.source = "corp", unused = "*"}
        source = [{name = "corp", url = "https://corp.invalid/simple", priority = "explicit"}]
    """
    project.write(listing("a>=1", rest=details))
    assert {(each["name"], each["index"]) for each in project.read()["requirements"]} == {
        ("a", "https://corp.invalid/simple")
    }


def test_one_run_names_every_bad_line(project):
    project.write("""\
        [project]
        dependencies = [
            "a 1",
            2,
            "b", "c", "d",
            "e @ https://host.invalid/${SECRET}/e-1-py3-none-any.whl",
        ]
        [tool.uv.sources]
        b = {index = "nowhere"}
        c = {path = "absent"}
        d = {workspace = true}
    """)
    message = project.refusal()
    for said in (
        "line 3: `a 1` is not a requirement",
        "line 4: each item of this list must be a string",
        "line 6: a ${VARIABLE} in a URL is not filled in",
        "line 9: no index is named nowhere",
        "line 10: c is to come from",
        "line 11: d is not a member",
    ):
        assert f"pyproject.toml {said}" in message


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ('[project]\ndependencies = "torch"', 2, "line 2: `dependencies` must be a list"),
        (
            '[project]\nrequires-python = ">=3.12"',
            3,
            "needs Python >=3.12, and the target has 3.11",
        ),
        (poetry('python = "~3.9"'), 3, "needs Python ~3.9"),
        (poetry('a = "latest"'), 2, "line 4: `latest` is not a version constraint"),
        (poetry("", '[[tool.poetry.source]]\nname = "PyPI"\npriority = "1"'), 2, "priority"),
        ("[package]\nname = 'crate'", 2, "this is not a pyproject.toml"),
        ("[project\n", 2, "line 1 is not valid TOML"),
    ],
)
def test_a_file_that_cannot_serve(project, text, code, said):
    project.write(text)
    assert said in project.refusal(code=code)


def test_a_project_that_is_bound_to_an_index_is_asked_for_nowhere_else(
    project, plan, dlenv, own_wheels, serve
):
    private = Index(serve())
    ours = private.add("acme", "1", ["numpy"], files={"origin": "private"})
    private.add("numpy", "99")
    own_wheels.add("acme", "99")
    own_wheels.torch("2.5.1", "0.20.1", "2.5.1", "310", "cu124", "cu124")
    url = private.url.replace("//", "//me:hunter2@")
    settings = f"""
        [tool.uv]
        sources.acme.index = "corp"
        index = [{{name = "corp", url = "{url}", explicit = true}}]
    """
    project.write(listing("acme", "torch", rest=settings))
    lock = plan("acme -r pyproject.toml")
    assert (lock.files[ours["filename"]]["sha256"], lock.versions["numpy"]) == (
        ours["sha256"],
        "2.2",
    )
    assert not any("acme" in path for path in own_wheels.site.paths())
    assert not any("torch" in path or "numpy" in path for path in private.site.paths())
    assert "hunter2" not in json.dumps(lock)
    assert "--extra-index-url" in dlenv("lock", "--add", "acme>0", code=2).stderr
    assert not any("acme" in path for path in own_wheels.site.paths())


def write_app_bound_to(private, workshop, build_requirement):
    workshop.pypi.add("acme", "99")
    files = tree_of("app", builds_with=[build_requirement])
    files["pyproject.toml"] += listing(
        rest=f"""
        [tool.uv]
        sources.acme.index = "corp"
        index = [{{name = "corp", url = "{private.url}", explicit = true}}]
        """
    )
    write_tree(workshop.cwd / "app", files)


@pytest.mark.parametrize("fault", ["too old", "absent", "down"])
def test_a_build_never_falls_back_on_a_public_namesake(workshop, serve, fault):
    private = Index(serve(absent_status=503 if fault == "down" else 404))
    private.add("acme" if fault == "too old" else "other", "1")
    write_app_bound_to(private, workshop, "acme>=2")
    assert "acme" in workshop.lock("-r", "app", code=4 if fault == "down" else 1)
    assert not any("acme" in path for path in workshop.pypi.site.paths())


def test_a_build_gets_a_bound_requirement_from_its_own_index(workshop, serve):
    private = Index(serve())
    private.add("acme", "1")
    write_app_bound_to(private, workshop, "acme")
    assert "--only-deps" in workshop.lock("-r", "app", "--no-build", code=3)
    assert "app" in workshop.lock("-r", "app")
    assert not any("acme" in path for path in workshop.pypi.site.paths())


def test_an_extra_chooses_the_build_of_torch(project, plan, dlenv, real_names):
    pytorch = "https://download.pytorch.org/whl"
    project.write(f"""
        [project]
        name = "app"
        dependencies = ["torch==2.5.1"]
        optional-dependencies = {{cu118 = ["torch"], cu121 = ["torch"]}}
        [tool.uv]
        sources.torch = [{{index = "a", extra = "cu118"}}, {{index = "b", extra = "cu121"}}]
        index = [
            {{name = "a", url = "{pytorch}/cu118", explicit = true}},
            {{name = "b", url = "{pytorch}/cu121", explicit = true}},
        ]
    """)
    for tag in ("cu118", "cu121"):
        lock = plan(f"-r pyproject.toml --extra {tag.upper()}")
        assert lock.versions["torch"] == f"2.5.1+{tag}"
    assert dlenv.json("lock", "--upgrade") == lock
    assert "give those files again" in dlenv("lock", "--upgrade", "--os=windows", code=2).stderr
    assert "from both" in plan.refusal("-r pyproject.toml --extra cu118,cu121", code=2)


def test_uvs_overrides_outrank_metadata(project, plan, dlenv, own_wheels):
    own_wheels.add("old", "1", ["numpy<2", "opencv", "sklearn", "typing-extensions"])
    own_wheels.add("typing-extensions", "5")
    settings = """
        [tool.uv]
        override-dependencies = ["numpy>=2", "opencv; sys_platform == 'never'"]
        exclude-dependencies = ["sklearn"]
        constraint-dependencies = ["typing-extensions<5"]
    """
    project.write(listing("old", "numpy<1", rest=settings))
    lock = plan("-r .")
    assert lock.versions == {"old": "1", "numpy": "2.2", "typing-extensions": "4.9"}
    assert "old 1 requires numpy<2, but the request has it get 2.2" in lock.notes
    assert dlenv.json("lock", "--upgrade") == lock


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("numpy --extra gpu", "need a project"),
        ("pyproject.toml", "`-r pyproject.toml`"),
        ("uv.lock", "`-r uv.lock`"),
        ("numpy -c pyproject.toml", "not a requirements file"),
    ],
)
def test_options_that_do_not_go_with_it(project, plan, words, said):
    project.write(listing("a"))
    assert said in plan.refusal(words, code=2)
