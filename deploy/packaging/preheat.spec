# deploy/make-packages builds and stages the files, and defines the three macros that this needs.

%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio
%global _build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm

Name: preheat
Version: %{preheat_version}
Release: %{preheat_release}
Summary: Warm JIT caches and verified benchmarks for GPU nodes
License: Unspecified
# A scan would offer the bundled libraries to other packages, and require MPI.
AutoReqProv: no
Requires: glibc >= 2.28
Requires(post): coreutils, diffutils, systemd

%description
A service for the nodes of a Slurm cluster. It gives every job warm JIT caches
on local storage, checks the GPUs with verified benchmarks, and exports both to
Prometheus. It uses CUDA and Open MPI where a node has them, and needs neither.

%install
cp -a '%{staged}/.' '%{buildroot}'

%post
/usr/lib/preheat/place-hooks /usr/share/preheat/slurm /etc/preheat/slurm
# Enabled by the first installation. After that it stays as the site has set it.
if [ "$1" = 1 ]; then systemctl --quiet enable preheatd.service || true; fi

[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload || true
# Keep the old daemon running if the new one could not start.
if ! /usr/bin/preheatd --check-config >/dev/null; then
  echo "preheat: fix the configuration, and then run: systemctl restart preheatd" >&2
elif systemctl --quiet is-enabled preheatd.service; then
  systemctl restart preheatd.service || true
else
  systemctl try-restart preheatd.service || true
fi

%preun
[ "$1" = 0 ] || exit 0
systemctl --quiet disable preheat-sweep.timer preheatd.service || true
[ -d /run/systemd/system ] || exit 0
systemctl stop preheat-sweep.timer preheat-sweep.service preheatd.service || true

%postun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then systemctl daemon-reload || true; fi

%files
%dir /etc/preheat
%config(noreplace) /etc/preheat/preheat.toml
/usr/bin/*
/usr/lib/preheat
/usr/lib/systemd/system/*
/usr/lib/tmpfiles.d/*
/usr/share/bash-completion/completions/*
/usr/share/doc/preheat
/usr/share/man/man*/*
/usr/share/preheat
