#!/bin/sh
echo Raising the value.
echo VAL=0.7 > model.py
evaluate higher
