# shellcheck shell=bash
# Installs groups of pinned dependencies in the user's cache folder, where all checkouts with the
# same pins share them. The scripts that source this set $root.
: "${root:?}"
cache=${XDG_CACHE_HOME:-$HOME/.cache}/keel
pins=$(cat "$root/environment.yml" "$root"/scripts/environments/*.yml | sha256sum)
deps=$cache/deps-${pins:0:12}

# Prints the path of a conda-compatible installer, and fetches micromamba if there is none.
installer() {
  local name fetched=$cache/bin/micromamba
  for name in micromamba mamba conda "$fetched"; do
    type -P "$name" && return
  done
  local url=https://github.com/mamba-org/micromamba-releases/releases/download/2.3.2-0/micromamba-linux-64
  local sha256=ffc3cb8d52d4d6b354bdbb979c407719c485392b74e462cbd50811aa88e58f85
  echo "Fetching micromamba from $url" >&2
  mkdir -p "$cache/bin"
  if curl -fsSL --connect-timeout 20 -o "$fetched.part" "$url" ||
    wget -q --timeout=20 --tries=1 -O "$fetched.part" "$url"; then
    if ! sha256sum --check --status <<<"$sha256  $fetched.part"; then
      rm -f "$fetched.part"
      echo "run: the download of micromamba does not have the SHA-256 $sha256; it was not run" >&2
      return 1
    fi
    chmod +x "$fetched.part" && mv "$fetched.part" "$fetched" && echo "$fetched" && return
  fi
  rm -f "$fetched.part"
  echo "run: found no micromamba, mamba or conda on the PATH, and could not download micromamba." >&2
  echo "Download $url," >&2
  echo "save it as $fetched, make it executable, and run this command again." >&2
  return 1
}

# cuda_version PREFIX: prints the CUDA that this machine's driver can run. What PREFIX already holds
# stays if it can run here too, so that hosts which share a checkout do not undo each other's choice.
cuda_version() {
  local driver
  driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | head -n 1) || true
  [[ $driver =~ ^[0-9]+ ]] && driver=${BASH_REMATCH[0]} || driver=
  if [[ $driver ]] && ((driver < 525)); then
    echo "run: --cuda needs NVIDIA's driver 525 or later, and this machine has $driver" >&2
    return 1
  elif [[ $driver ]] && ((driver < 580)) || [[ -f $1/.keel-base && $(<"$1/.keel-base") == *cuda129* ]]; then
    echo 12.9
  else
    [[ $driver || -f $1/.keel-base ]] ||
      echo "run: found no NVIDIA driver; installing CUDA 13, which needs driver 580 or later" >&2
    echo 13.0
  fi
}

# install_group PREFIX NAME SPEC: makes PREFIX hold the packages of SPEC, an environment file's text.
install_group() (
  local prefix=$1 name=$2 spec=$3 tool
  local stamp=$prefix/.keel-$name log=$deps/install.log file=$deps/$name.yml
  mkdir -p "$deps"
  exec 9>"$deps/lock" && flock 9 # Another checkout may be installing.
  [[ -f $stamp && $(<"$stamp") == "$spec" ]] && return
  tool=$(installer) || exit 1
  echo "Installing the $name dependencies into $prefix" >&2
  printf '%s\n' "$spec" >"$file"
  local -a action=(env create)
  if [[ $name == base ]]; then
    rm -rf "$prefix" # half-made, or made from other pins
  elif [[ $tool == */micromamba ]]; then
    action=(install)
  else
    action=(env update) # mamba 1 and conda install only from lists, not from environment files
  fi
  if ! CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true PYTHONNOUSERSITE=1 \
    "$tool" "${action[@]}" --prefix "$prefix" --file "$file" >"$log" 2>&1; then
    tail -n 20 "$log" >&2
    echo "run: $tool could not install the $name dependencies; $log has its output" >&2
    exit 1
  fi
  mv "$file" "$stamp"
)
