# Lists what restoring the checkpoint $id takes: M to change, A to bring back and D to delete, each before a line of a
# manifest. M ends with the present state. What was there but ignored when the checkpoint was taken is never deleted.
git cat-file blob $id:manifest >"$s/wanted"; git cat-file blob $id:ignored >"$s/spared"
bare="{ n = \$NF; gsub(/^\"|\/?\"?\$/, \"\", n); k = (\$1 ~ /folder/) n }"
read="FILENAME ~ /spared\$/ { spared[n]; next } FILENAME ~ /wanted\$/ { old[k] = \$0; next }"
both="k in old { if (old[k] != \$0) print \"M \" old[k] FS \$1; delete old[k]; next }"
new="{ do if (n in spared) next; while (sub(/\/[^\/]*\$/, \"\", n)); print \"D \" \$0 }"
awk -F "$tab" "$bare $read $both $new END { for (k in old) print \"A \" old[k] }" "$s/spared" "$s/wanted" "$s/manifest" >"$s/list"
sort -o "$s/list" "$s/list"
pick() { grep -E "^$1" "$s/list" | cut -f2; }; any="[0-7]+ [0-9:]+"
# An ignored file may stand where the checkpoint has a folder, or lie in a folder where it has a file.
index=$s/wanted-index; GIT_INDEX_FILE=$index git read-tree $id:files
pick "A $any folder" | grep -vx "[.]" | (export GIT_INDEX_FILE="$index"; mark)
{ echo /; pick "D $any 1"; } >"$s/deleted"; GIT_INDEX_FILE=$index git ls-files -k >"$s/replaced"
if grep -vxFf "$s/deleted" "$s/replaced" | head -n 5 | sed "s|^|./|" | grep ^; then fail in-the-way; fi
