"""scripts/install-packages on stand-ins for apt, dnf and sudo, and CMake's account of what is missing."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
ROCKY_8 = 'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="8.10"'
ALMA_9 = 'ID="almalinux"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.4"'
RHEL_9 = 'ID="rhel"\nID_LIKE="fedora"\nVERSION_ID="9.4"'
FEDORA = "ID=fedora\nVERSION_ID=40"


class Packages(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.log = self.folder / "log"
        self.log.touch()
        # The PATH is this folder alone, so that no real package manager can be reached.
        for name in "awk", "bash", "env", "grep", "sed", "tr", "xargs", "echo":
            (self.folder / name).symlink_to(shutil.which(name) or name)
        self.stand_in("uname", "echo x86_64")
        self.become(0)

    def stand_in(self, name: str, script: str) -> None:
        path = self.folder / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def recorded(self, name: str, status: int = 0) -> None:
        self.stand_in(name, f'echo {name} "$@" >>{self.log}; exit {status}')

    def become(self, user: int) -> None:
        self.stand_in("id", f'[ "$1" = -u ] && echo {user} || echo users')

    def dnf_machine(self, release: str, *lacking: str) -> None:
        (self.folder / "os-release").write_text(release)
        self.stand_in("rpm", f'case " {" ".join(lacking)} " in *" $4 "*) exit 1 ;; esac')
        self.recorded("dnf")

    def install(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        environment = {"PATH": str(self.folder), "OS_RELEASE": str(self.folder / "os-release")}
        command = [str(TOP / "scripts" / "install-packages"), *arguments]
        return subprocess.run(command, env=environment, input="", capture_output=True, text=True, check=False)

    def commands(self) -> list[str]:
        commands = self.log.read_text().splitlines()
        self.log.write_text("")
        return commands

    def test_a_complete_machine_is_left_alone(self) -> None:
        self.dnf_machine(ROCKY_8)
        result = self.install("--required", "build", "test")
        self.assertEqual((result.returncode, result.stdout, result.stderr, self.commands()), (0, "", "", []))

    def test_each_release_gets_its_own_repositories(self) -> None:
        epel, packages = "dnf install -y epel-release", "jansson-devel capstone-devel"
        for release, commands in [
            (ROCKY_8, [epel, f"dnf install -y --enablerepo=powertools {packages}"]),
            (ALMA_9, [epel, f"dnf install -y --enablerepo=crb {packages}"]),
            (RHEL_9, [epel, f"dnf install -y --enablerepo=codeready-builder-for-rhel-9-x86_64-rpms {packages}"]),
            (FEDORA, [f"dnf install -y {packages}"]),
        ]:
            with self.subTest(release=release):
                self.dnf_machine(release, "jansson-devel", "capstone-devel", "epel-release", "libcmocka-devel")
                self.assertEqual(self.install("--required", "build").returncode, 0)
                self.assertEqual(self.commands(), commands)

    def test_epel_is_added_only_for_a_package_that_needs_it(self) -> None:
        self.dnf_machine(ALMA_9, "libcmocka-devel", "epel-release")
        self.install("build", "test")
        self.assertEqual(self.commands(), ["dnf install -y --enablerepo=crb libcmocka-devel"])

    def test_only_release_8_needs_a_newer_python(self) -> None:
        for release, package in (ROCKY_8, "python3.11"), (ALMA_9, "python3"):
            self.dnf_machine(release, "python3", "python3.11")
            self.install("test")
            self.assertEqual(self.commands()[0].split()[-1], package)

    def test_without_root_it_says_what_to_run_and_runs_nothing(self) -> None:
        self.dnf_machine(ROCKY_8, "zlib-devel", "capstone-devel", "epel-release")
        self.become(1000)
        self.stand_in("sudo", f'[ "$1" = -n ] || echo asked for a password >>{self.log}; exit 1')
        for arguments, status in (["build"], 0), (["--required", "build"], 1):
            result = self.install(*arguments)
            self.assertEqual((result.returncode, self.commands()), (status, []))
            self.assertEqual(
                result.stderr.splitlines(),
                [
                    "install-packages: these packages are missing: capstone-devel zlib-devel",
                    "To install them, run as root:",
                    "  dnf install -y epel-release",
                    "  dnf install -y --enablerepo=powertools capstone-devel zlib-devel",
                ],
            )

    def test_a_user_who_may_sudo_does(self) -> None:
        self.dnf_machine(FEDORA, "cmake")
        self.become(1000)
        self.stand_in("sudo", f'[ "$1" = -n ] && exit; echo sudo >>{self.log}; exec "$@"')
        self.install("build")
        self.assertEqual(self.commands(), ["sudo", "dnf install -y cmake"])

    def test_a_failed_install_is_reported_with_the_remedy(self) -> None:
        self.dnf_machine(RHEL_9, "capstone-devel", "epel-release")
        self.recorded("dnf", status=1)
        result = self.install("--required", "build")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, r"(?s)could not install capstone-devel.*RHEL itself lacks epel-release")

    def test_apt_counts_a_provided_package_but_not_a_removed_one(self) -> None:
        self.recorded("apt-get")
        self.stand_in("dpkg-query", "echo 'installed other linux-perf (= 6), time'; echo 'config-files libpapi-dev '")
        self.install("bench")
        update, install = self.commands()
        self.assertRegex(update, " update$")
        self.assertRegex(install, " install -y --no-install-recommends libpapi-dev$")

    def test_another_system_gets_the_list(self) -> None:
        self.assertRegex(self.install("build").stderr, r"neither apt-get nor dnf.*\n.* libjansson-dev ")

    def test_an_unknown_job_is_refused(self) -> None:
        result = self.install("biuld")
        self.assertEqual(result.returncode, 2)
        self.assertIn("biuld is not one of: build test", result.stderr)

    def test_cmake_names_each_missing_package_as_the_script_and_the_rpm_spec_do(self) -> None:
        def configure(*options: str) -> subprocess.CompletedProcess[str]:
            nothing = ["-DCMAKE_FIND_ROOT_PATH=/nowhere", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
            command = ["env", "PKG_CONFIG_LIBDIR=/nowhere", "PKG_CONFIG_PATH=", "cmake", "-S", str(TOP), "-B"]
            command += [tempfile.mkdtemp(dir=self.folder), *nothing, *options]
            return subprocess.run(command, capture_output=True, text=True, check=False)

        result = configure()
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("-DTALLY_TOOLS=OFF", result.stderr)
        named = re.findall(r"(\S+) on Debian and Ubuntu, (\S+) on RHEL", result.stderr)
        self.assertIn(("libjansson-dev", "jansson-devel"), named)
        for debian, rpm in named:
            self.assertRegex((TOP / "scripts/install-packages").read_text(), rf"\nbuild +{debian} +(epel:)?{rpm}\n")
            self.assertRegex((TOP / "packaging/rpm/tally.spec").read_text(), rf"\nBuildRequires: +{rpm}\n")
        self.assertEqual(configure("-DTALLY_TOOLS=OFF").returncode, 0)


if __name__ == "__main__":
    unittest.main()
