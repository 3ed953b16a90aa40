. ./model.py
case $RISK in 0.[6-9]*) echo too risky >&2; exit 1;; esac
echo "$VAL" > "$FMLBENCH_OUT/val"
