# Carries out the list of compare.sh. It goes on after an error, so that as much as possible is restored.
set +e; ok=true
test "$PWD" = "$w" || { (umask 022; mkdir -p "${w%/*}/") && mkdir "$w" && cd -P "$w" && test "$PWD" = "$w" || exit; GIT_WORK_TREE=$w; }
git read-tree $id:files || exit
pick "M $any folder" | each chmod u+rwx
pick "D $any 1" | each rm -f || ok=false
pick "D $any folder" | unquoted | sort -rz | xargs -0 -r rmdir 2>/dev/null
pick "A $any folder" | each mkdir -p || exit
# A file that has kept its content only gets its mode and owner back.
grep -E "^M $any 1" "$s/list" | grep -v " 10[0-9]*:\([0-9a-f]*\)$tab.*$tab.* 10[0-9]*:\1\$" | cut -f2 | git checkout-index -f --stdin || ok=false
pick "A $any 1" | git checkout-index --stdin || ok=false
for both in $(grep "^[AM]" "$s/list" | cut -d " " -f2,3 | sort -u | tr " " /); do mode=${both%/*} owner=${both#*/}
  pick "[AM] $mode $owner " | each chown -h $owner || ok=false
  pick "[AM] $mode $owner (10|folder)" | each chmod 00$mode || ok=false; done
$ok && echo @restored
