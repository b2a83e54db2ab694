# Makes a checkpoint of what scan.sh has read.
manifest=$(git hash-object -w --stdin <"$s/manifest"); ignored=$(git hash-object -w --stdin <"$s/ignored")
top=$(printf "040000 tree $tree\tfiles\n100644 blob $ignored\tignored\n100644 blob $manifest\tmanifest\n" | git mktree)
parent=$(git rev-parse -q --verify HEAD) || :
made=$(echo checkpoint | git commit-tree $top ${parent:+-p $parent}); git update-ref HEAD $made
echo @checkpoint $made $(date +%s) $(git ls-files | wc -l)
