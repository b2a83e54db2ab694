# Reads the workspace into the index of the store. Arguments: the store, the workspace, and the paths to keep.
# Standard input has the patterns to ignore. Lists have one name a line, quoted as git does it.
set -ef; s=$1 w=$2; shift 2; umask 077; tab=$(printf "\t")
# No configuration but that of the store is read, so no hook, filter or monitor runs.
unset CDPATH XDG_CONFIG_HOME $(env | sed -n "s/^\(GIT_[A-Z0-9_]*\)=.*/\1/p")
export HOME="$s" GIT_DIR="$s" GIT_CONFIG_NOSYSTEM=1 GIT_LITERAL_PATHSPECS=1
test -s "$s/info/attributes" || { mkdir -p "$s/info" "$s/empty"; git init -q --bare --template=
  printf "[core]\nquotepath=false\nprotectntfs=false\n[user]\nname=castellan\nemail=castellan\n" >>"$s/config"
  echo "* -text -eol -filter -ident -working-tree-encoding" >"$s/info/attributes"; }
touch "$s"; cat >"$s/patterns"
# A workspace that has been deleted is an empty one.
if test -e "$w" || test -L "$w"; then cd -P "$w"; test "$PWD" = "$w" || fail moved; else cd "$s/empty"; fi
export GIT_WORK_TREE="$PWD"
# `each` runs a program on the names of a list.
unquoted() { sed "s/^\"//; s/\"\$//; s/[\\][\\]/\\\\134/g; s/[\\]\"/\\\\042/g; s/[\\]\([0-7]\)/\\\\0\1/g" | tr "\n" "\000" | xargs -0 -r printf "./%b\000"; }
each() { unquoted | xargs -0 -r "$@"; }
others() { git ls-files -o --directory -X "$s/patterns" --exclude-per-directory=.gitignore $never "$@"; }
# With an entry in the index, git looks into a folder even if it is empty or another repository.
blank=$(git hash-object -w --stdin </dev/null)
mark() { sed "s|/*\(\"*\)\$|/.castellan-folder\1|; s|^|100644 $blank$tab|" | git update-index --add --index-info; }
git read-tree --empty
for p do until test "$(cd -P "./$p" 2>/dev/null && pwd)" = "${PWD%/}/$p"; do case $p in */*) p=${p%/*};; *) continue 2;; esac; done
  git update-index --add --cacheinfo 100644 $blank "$p/.castellan-folder"; done
depth=0
while :; do others -- "$@" >"$s/files" 2>"$s/errors" && test -z "$(cat "$s/errors")" || { cat "$s/errors"; exit 1; }
  test $(($(wc -l <"$s/files") + $(git ls-files | wc -l))) -le $max_entries || fail too-many
  grep "/\"*\$" "$s/files" >"$s/folders" || break
  depth=$((depth + 1)); test $depth -le $max_depth || fail too-deep; mark <"$s/folders"; done
others -i -- "$@" >"$s/ignored"
git ls-tree -r -d $(git write-tree) >"$s/folders"
# What the checkpoint holds is compared even if it has since come to be ignored.
test -z "$id" || { git cat-file -e $id || fail gone; git read-tree $id:files
  git diff-files --raw --ignore-submodules | sed -n "s/^:[0-7]* 1[02][^$tab]*$tab//p" >>"$s/files"; }
kib=$(sort -u "$s/files" | each stat -c %s | awk "{ n += \$1 } END { printf \"%.0f\", n / 1024 }")
test $kib -le $max_kib || fail too-large
test -n "$only_hash" || { test $(du -sk "$s" | cut -f1) -le $max_store_kib || fail store-full
  test $(($(stat -f -c "%a * %S" "$s") / 1024)) -gt $kib || fail disk-full; }
git read-tree --empty; git update-index --add --remove $only_hash --stdin <"$s/files"; tree=$(git write-tree --missing-ok)
# Git keeps neither modes, owners nor empty folders, so a manifest does.
{ test "$PWD" = "$s/empty" || echo "folder$tab."; git ls-tree -r -t $tree | cat - "$s/folders"; } | sed "s/^040000 [^$tab]*/folder/; s/ blob /:/" | sort -u >"$s/entries"
cut -f2 "$s/entries" | each stat -c "%a %u:%g" >"$s/modes"; paste -d " " "$s/modes" "$s/entries" >"$s/manifest"
