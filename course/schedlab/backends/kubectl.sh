# The body of a cluster's kubectl. access.py sets $program, $failures and $KUBECONFIG above it.
#
# kubectl 1.34 can miss a deletion, and wait for ever, when a StatefulSet at once makes a pod or a
# claim of the same name. So the wait for a claim gets a limit, and the wait for pods is done here.

kubectl() {
  "$program" --kubeconfig "$KUBECONFIG" "$@"
}

# Of the pods deleted from the namespaces that match $1, the names (\1) or the namespaces (\2).
deleted_from() {
  printf '%s\n' "$said" | sed -n "s/^pod \"\(.*\)\" deleted from \($1\) namespace\$/$2/p" | sort -u
}

delete_pods() {
  said=$(kubectl --wait=false "$@")
  status=$?
  [ -z "$said" ] || printf '%s\n' "$said"
  for namespace in $(deleted_from '.*' '\2'); do
    names=$(deleted_from "$namespace" '\1')
    while [ -n "$(kubectl get pods -n "$namespace" $names --ignore-not-found \
      -o 'jsonpath={..deletionTimestamp}')" ]; do
      sleep 0.25
    done
  done
  return $status
}

# The words that are no flag and no flag's value, such as "delete pod bee ".
words='' last='' run=kubectl leave_the_wait=''
for word; do
  case $last in
    -n | --namespace | -l | --selector | --field-selector | --grace-period) ;;
    *)
      case $word in
        --wait* | --timeout* | -i | --interactive* | -o* | --output*) leave_the_wait=yes ;;
        -*) ;;
        *) words="$words$word " ;;
      esac
      ;;
  esac
  last=$word
done
case $words in
  # A --timeout of the user's comes later, and wins.
  "delete pvc"* | "delete persistentvolumeclaim"*) set -- --timeout=5s "$@" ;;
  "delete po"[\ /]* | "delete pod"[\ /]* | "delete pods"[\ /]*)
    [ -n "$leave_the_wait" ] || run=delete_pods
    ;;
esac

if [ $run = kubectl ] && [ -z "$failures" ]; then
  exec "$program" --kubeconfig "$KUBECONFIG" "$@"
fi
$run "$@"
status=$?
# 141 means only that a reader, such as head, had seen enough.
if [ -n "$failures" ] && [ $status != 0 ] && [ $status != 141 ]; then
  printf 'kubectl %s\n' "$*" 2>/dev/null >>"$failures"
fi
exit $status
