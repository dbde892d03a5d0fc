# The header, the libraries and the papi_* programs have PAPI's names. So they go under /opt/tally, where
# they clash with no PAPI, and do not offer themselves to packages that need one.
%global root /opt/tally
%global __provides_exclude_from ^%{root}/.*$
%global __requires_exclude ^lib(papi|sde)\\.so
# The static library holds one prelinked object.
%global _lto_cflags %{nil}

Name:           tally
Version:        0.1.0
Release:        1%{?dist}
Summary:        Performance counters and profiles through the PAPI API
# Only the Valgrind tool, a separate executable, is under the GPL. The command contains part of libiberty,
# which is under the LGPL: see share/doc/tally/libiberty.NOTICE.
License:        BSD-3-Clause AND GPL-2.0-or-later AND LGPL-2.1-or-later
Source0:        tally-%{version}.tar.gz

BuildRequires:  binutils-devel
BuildRequires:  capstone-devel
BuildRequires:  cmake >= 3.18
BuildRequires:  elfutils-devel
BuildRequires:  gcc
BuildRequires:  jansson-devel
BuildRequires:  make
BuildRequires:  pkgconf-pkg-config
BuildRequires:  protobuf-c-compiler
BuildRequires:  protobuf-c-devel
BuildRequires:  zlib-devel
# These libraries are opened at run time, where RPM cannot see them.
%ifarch x86_64 aarch64
BuildRequires:  valgrind-devel
%endif
Requires:       elfutils-libs
Recommends:     capstone
Recommends:     libpfm
Recommends:     libdeflate
Recommends:     libzstd

%description
Tally is an independent implementation of PAPI, with a command that counts
events and profiles programs. It installs under %{root}, beside any other
PAPI.

%prep
%setup -q

%build
%{?set_build_flags}
cmake -S . -B build -DCMAKE_INSTALL_PREFIX=%{root} -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_C_FLAGS="%{optflags}" -DBUILD_TESTING=OFF
cmake --build build -- %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build
for file in bin/tally share/man/man1/tally.1 share/bash-completion/completions/tally; do
  mkdir -p "$(dirname %{buildroot}%{_prefix}/$file)"
  ln -sr %{buildroot}%{root}/$file %{buildroot}%{_prefix}/$file
done

%check
%{buildroot}%{root}/bin/papi_version

%files
%license LICENSE
%{root}
%{_bindir}/tally
%{_mandir}/man1/tally.1*
%{_datadir}/bash-completion

%changelog
* Wed Dec 30 2026 The Tally developers - 0.1.0-1
- First package
