# shellcheck shell=bash
# Unpacks the packages of any architecture or release into a folder. apt works in a folder of ours and nothing in a
# package is run, so this needs neither root nor an emulator, and the system is not changed.

# start_apt STATE ARCHITECTURE [SOURCE_LINE...] makes the array `apt` an apt-get for Debian's ARCHITECTURE, to which
# nothing is installed. Without a line it has the system's entries for libc6, and the same for source packages.
start_apt() {
  local state=$1 architecture=$2 archives file
  shift 2
  rm -rf "$state/sources"
  mkdir -p "$state"/{lists,archives}/partial "$state/sources"
  touch "$state/status"
  : >"$state/preferences"
  if [ $# -gt 0 ]; then
    printf '%s\n' "$@" >"$state/sources/given.list"
  else
    archives=$(apt-cache madison libc6 | awk -F ' *[|] *' '{ sub(/\/? .*/, "", $3); print $3 }')
    [ -n "$archives" ] || { echo "error: apt knows of no packages. Run apt-get update" >&2 && exit 1; }
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
      grep --quiet --no-messages --fixed-strings "$archives" "$file" || continue
      sed -E -e '/^deb-src/d' -e '/^deb[[:space:]]/{p;s/^deb/deb-src/}' -e 's/^Types:.*/Types: deb deb-src/' "$file" \
        >"$state/sources/${file##*/}"
    done
  fi
  apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "APT::Sandbox::User=$(id --user --name)" -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$state/sources"
    -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    -o Dir::Cache::pkgcache=pkgcache.bin -o "Dir::Etc::Preferences=$state/preferences" -o Acquire::GzipIndexes=false)
  apt_state=$state
  "${apt[@]}" update --error-on=any
}

# unpack_packages ROOT PACKAGE... fills ROOT with the packages and all that they depend on, unless it has just these
# versions. A package may be the path of a file.
unpack_packages() {
  local root=$1 stamp archive link
  shift
  local install=(install --no-install-recommends --yes "$@")
  stamp=$root/holds-$("${apt[@]}" --simulate "${install[@]}" | cksum | cut -d' ' -f1)
  [ -e "$stamp" ] && return
  step "Unpacking packages into $root"
  rm -rf "$root" "$apt_state"/archives/*.deb
  mkdir -p "$root"/var/lib/dpkg/{info,updates}
  "${apt[@]}" --download-only "${install[@]}"
  for archive in "$apt_state"/archives/*.deb "$@"; do
    if [[ $archive == *.deb ]]; then unpack_package "$archive" "$root"; fi
  done
  find "$root" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
    ln --symbolic --relative --force --no-target-directory "$root$(readlink "$link")" "$link"
  done
  touch "$stamp"
}

# Also notes the package in ROOT/var/lib/dpkg, with its files by their whole paths. So dpkg-query and dpkg-shlibdeps can
# tell from outside which package a file of ROOT is from.
unpack_package() {
  local archive=$1 root=$2 database=$2/var/lib/dpkg name file
  name=${archive##*/}
  name=${name%%_*}
  dpkg-deb --vextract "$archive" "$root" | sed -e '/\/$/d' -e "s|^\.|$root|" >"$database/info/$name.list"
  dpkg-deb --control "$archive" "$database/control"
  for file in shlibs symbols; do
    if [ -e "$database/control/$file" ]; then mv "$database/control/$file" "$database/info/$name.$file"; fi
  done
  { grep -v '^Multi-Arch:' "$database/control/control" && printf 'Status: install ok installed\n\n'; } >>"$database/status"
  rm -r "$database/control"
}

# source_of ROOT PACKAGE prints NAME=VERSION of the source package that an unpacked package was built from.
source_of() {
  # shellcheck disable=SC2016 # dpkg-query expands these.
  dpkg-query --admindir="$1/var/lib/dpkg" --show --showformat='${source:Package}=${source:Version}' "$2"
}

# fetch_source FOLDER NAME=VERSION puts the files of a source package into FOLDER/NAME=VERSION, unless they are there.
fetch_source() {
  local folder=$1/$2
  [ -d "$folder" ] && return
  mkdir -p "$folder.partial"
  (cd "$folder.partial" && "${apt[@]}" source --only-source --download-only "$2") &&
    mv "$folder.partial" "$folder"
}

# source_versions NAME prints those of a source package, newest first.
source_versions() {
  apt-cache "${apt[@]:2}" madison "$1" | awk -F ' *[|] *' '/Sources$/ { print $2 }' | sort --reverse --version-sort --unique
}

# hold_source NAME VERSION makes apt choose the packages that were built from it.
hold_source() {
  printf 'Package: src:%s\nPin: version %s*\nPin-Priority: 1001\n\n' "$1" "$2" >>"$apt_state/preferences"
}
