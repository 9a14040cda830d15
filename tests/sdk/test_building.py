"""The installed SDK, used as docs/plugins.md says."""

import re
import shutil

import pytest
from workshop import (
    EXAMPLES,
    PLUGINS,
    ROOT,
    ask,
    build_project,
    compiler_environment,
    exported,
    program_environment,
    run,
)

PROGRAM = """\
#include <dlpack/dlpack.h>
#include <stdio.h>
#include <tenon/context.h>

int main(void) {
  tenon_context* context = NULL;
  tenon_device* device = NULL;
  tenon_tensor tensor;
  if (tenon_context_create(&context) || tenon_device_open(context, "cpu", 1, &device)) return 1;
  printf("%s %d", tenon_get_host()->attrs_text(tenon_device_facts(device), "id"),
         (int)sizeof(tensor.version));
  tenon_device_close(device);
  tenon_context_destroy(context);
  return 0;
}
"""


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_a_plugin_exports_one_symbol_and_links_nothing_of_tenons(built_by, family):
    for file in built_by(family).files.values():
        assert exported(file) == {"tenon_plugin_entry"}
        assert b"libtenon" not in file.read_bytes()
        assert (b"clang version" in file.read_bytes()) == (family == "clang")


def test_an_example_is_a_project_on_its_own(installed, tmp_path):
    source = shutil.copytree(EXAMPLES / "optimizer", tmp_path / "mine")
    file = build_project(source, installed, compiler_environment("gcc")) / PLUGINS["optimizer"]
    assert "example.adagrad" in str(ask(installed, "plugins", "--plugin", file)["plugins"])


def test_the_sdk_names_no_place_of_the_build(installed):
    files = [*installed.glob("lib/cmake/tenon/*"), installed / "lib/pkgconfig/tenon.pc"]
    assert len(files) == 3
    for file in files:
        assert not re.search(r"""(^|[\s"=:,]|-[IL])/\w""", file.read_text())


def test_a_program_builds_with_cmake(installed, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.20)
        project(mine LANGUAGES C)
        find_package(tenon 99 QUIET)
        if(tenon_FOUND)
          message(FATAL_ERROR "another major version was accepted")
        endif()
        find_package(tenon REQUIRED)
        add_executable(mine main.c)
        target_link_libraries(mine PRIVATE tenon::tenon)""")
    build = build_project(tmp_path, installed, program_environment())
    assert run(build / "mine", env={}) == "cpu 8"


def test_a_program_builds_with_pkg_config(installed, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    env = program_environment() | {"PKG_CONFIG_PATH": installed / "lib/pkgconfig"}
    script = "$CC -std=c99 $CFLAGS main.c $(pkg-config --cflags --libs tenon) -o mine"
    run("bash", "-ec", script, cwd=tmp_path, env=env)
    assert run(tmp_path / "mine", env={}) == "cpu 8"


def test_the_guide_works_from_an_empty_folder(installed, tmp_path):
    guide = (ROOT / "docs/plugins.md").read_text()
    script = ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", guide, re.M | re.S):
        if language == "sh":
            script += block
        else:
            (tmp_path / re.match(r"\S+ ([\w.]+)", block)[1]).write_text(block)
    env = compiler_environment("gcc") | {"TENON_ROOT": installed, "XDG_CACHE_HOME": tmp_path}
    env["PATH"] = f"{installed}/bin:{env['PATH']}"
    run("bash", "-ec", script, cwd=tmp_path, env=env)
    assert (tmp_path / "run/model.onnx").exists()
    words = ("eval", tmp_path / "run", "--plugin", tmp_path / "snake.so")
    assert ask(installed, *words)["test_accuracy"] > 0.88
