# shellcheck shell=bash
# Finds or installs the build's tools. The other scripts source this file.

# shellcheck disable=SC2034 # The other scripts use it.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpufit

# The committed PTX is this release's output.
cuda_release=12.4

die() {
	echo "gpufit: $*" >&2
	exit 1
}

# need_command NAME installs the Debian package of that name, if the command is missing.
need_command() { command -v "$1" >/dev/null || apt_install "$1"; }

# apt_install PACKAGE... installs Debian packages.
apt_install() {
	command -v apt-get >/dev/null || die "install what Debian calls $*, and try again"
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
	((EUID == 0)) || apt=(sudo "${apt[@]}")
	echo "gpufit: installing $*" >&2
	"${apt[@]}" update
	"${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

# conda_install NAME PACKAGE... installs conda-forge packages in $cache/NAME, once.
conda_install() {
	local prefix=$cache/$1
	shift
	mkdir -p "$cache"
	(
		flock 9
		[[ $(cat "$prefix/.packages" 2>/dev/null) == "$*" ]] && exit
		command -v micromamba >/dev/null ||
			die "micromamba is needed to install $* in $prefix. See https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
		echo "gpufit: installing $* in $prefix" >&2
		local verb=create
		[[ -d $prefix/conda-meta ]] && verb=install
		micromamba "$verb" --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
			die "could not install $* in $prefix"
		echo "$*" >"$prefix/.packages"
	) 9>"$prefix.lock"
}

# toolkits lists the folders that may hold a CUDA toolkit, best first.
toolkits() {
	local nvcc
	printf '%s\n' ${CUDA_HOME:+"$CUDA_HOME"} ${CUDA_PATH:+"$CUDA_PATH"} "$cache/cuda"
	if nvcc=$(command -v nvcc); then dirname "$(dirname "$(readlink -f "$nvcc")")"; fi
	printf '%s\n' /usr/local/cuda /usr/local/cuda-12* /opt/cuda
}

# find_headers prints a folder with CUDA 12's cuda.h. gorgonia.org/cu does not compile with CUDA 13's.
find_headers() {
	local toolkit dir
	while read -r toolkit; do
		for dir in "$toolkit/include" "$toolkit"/targets/*/include; do
			grep -Eqs '^#define CUDA_VERSION 12[0-9]{3}' "$dir/cuda.h" && echo "$dir" && return
		done
	done < <(toolkits)
	return 1
}

# find_compiler prints a folder with nvcc and ptxas of the pinned release.
find_compiler() {
	local toolkit
	while read -r toolkit; do
		[[ $("$toolkit/bin/nvcc" --version 2>/dev/null) == *"release $cuda_release,"* ]] && echo "$toolkit/bin" && return
	done < <(toolkits)
	return 1
}

# need_cuda FINDER prints what FINDER finds, after installing the toolkit if it finds nothing.
need_cuda() {
	"$1" && return
	echo "gpufit: found no suitable CUDA toolkit. Set CUDA_HOME to use one of release $cuda_release." >&2
	conda_install cuda "cuda-version=$cuda_release" cuda-nvcc-impl cuda-cudart-dev cuda-driver-dev cuda-cuobjdump cuda-nvdisasm || exit
	"$1" || die "the toolkit in $cache/cuda is incomplete: delete that folder and try again"
}
