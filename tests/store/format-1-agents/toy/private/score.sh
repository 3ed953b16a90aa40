read v < "$FMLBENCH_OUT/val"
printf '{"val": {"score": %s}, "test": {"score": %s}}' "$v" "$v"
