#!/usr/bin/env bash
# Fills a build tree's FOLDER of dependencies. PrivateLibraries.cmake says why.
#   private_libraries.sh runtime FOLDER COMPILER   copies the compiler's run-time libraries
#   private_libraries.sh needs FOLDER LIBRARY      copies what LIBRARY loads, if not the system's
set -euo pipefail
export LC_ALL=C
folder=$2

# shellcheck source=cmake/private_names.sh
source "$(dirname "$0")/private_names.sh"

renames=()
for name in "${!private_names[@]}"; do
  renames+=(-e "s/\x00${name//./\\.}\x00/\x00${private_names[$name]}\x00/g")
done

# copy NAME FILE: other links run meanwhile, so a copy gets its name only once it is whole.
copy() {
  local name=${private_names[$1]:-$1}
  [[ -e $folder/$name ]] && return
  sed "${renames[@]}" "$2" >"$folder/.$name.$$"
  mv "$folder/.$name.$$" "$folder/$name"
}

# Prints the name and the file of each library that the loader would take for this one.
loaded_by() { ldd "$1" | sed -nE 's/^\s*(\S+) => (\/.*) \(0x.*/\1 \2/p'; }

if [[ $1 == runtime ]]; then
  rm -rf "$folder"
  mkdir -p "$folder"
  "$3" -shared -Wl,--no-as-needed -xc++ /dev/null -o "$folder/.probe"
  loaded_by "$folder/.probe" | while read -r name file; do
    if [[ ${private_names[$name]:-} ]]; then copy "$name" "$file"; fi
  done
  rm "$folder/.probe"
else
  loaded_by "$3" | while read -r name file; do
    [[ $file == /lib* || $file == /usr/lib* ]] || copy "$name" "$file"
  done
fi
