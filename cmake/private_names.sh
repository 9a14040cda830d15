# shellcheck shell=bash disable=SC2034
# The libraries of which a process may have an older release, and the names of Tenon's copies.
# A new name is as long as the old, so nothing moves in the files that hold it.
declare -A private_names=(
  [libstdc++.so.6]=libtenoncxx.so
  [libgcc_s.so.1]=libtenongc.so
  [libcrypto.so.3]=libtncrpt.so.3
  [libssl.so.3]=libtns.so.3
)
