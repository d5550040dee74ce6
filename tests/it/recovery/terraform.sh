#!/bin/sh
# Stands in for Terraform: notes each call, and runs $OUTSIDE/on-VERB if a test has written one.
echo "${TF_WORKSPACE:-default}: $*" >>"$OUTSIDE/calls"
if [ -f "$OUTSIDE/on-$1" ]; then
  # shellcheck source=/dev/null
  . "$OUTSIDE/on-$1"
fi
case $1 in
plan)
  for arg in "$@"; do
    case $arg in -out=*) : >"${arg#-out=}" ;; esac
  done
  ;;
show)
  echo '{"format_version":"1.2","resource_changes":[{"address":"terraform_data.a","mode":"managed",
    "type":"terraform_data","name":"a","change":{"actions":["create"],"after":{}}}]}'
  ;;
esac
