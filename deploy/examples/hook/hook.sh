#!/bin/sh
# Answers Rota's hooks on the node $NODE_NAME. It never exits, since a DaemonSet
# would restart it; Rota ends the pod by removing the label rota/hook.
set -u
trap 'exit 0' TERM

# Put your own check here. $1 is before-drain or after-reboot. It is tried until
# it succeeds, and must be safe to repeat.
check() {
	echo "$1: checking that the API server is ready"
	kubectl get --raw /readyz >/dev/null
}

# Prints HOOK,ANSWER,TURN.
question() {
	kubectl get node "$NODE_NAME" -o \
		'jsonpath={.metadata.labels.rota/hook},{.metadata.annotations.example\.com/checked},{.metadata.annotations.rota/turn}'
}

# This loops because the same pod may still be running when the next hook starts.
while :; do
	asked=$(question)
	case $asked in
	'' | ,* | before-drain,true,* | after-reboot,true,*) ;;
	*)
		# A slow check must not answer a later hook than the one that it ran for.
		check "${asked%%,*}" && [ "$(question)" = "$asked" ] &&
			kubectl annotate --overwrite node "$NODE_NAME" example.com/checked=true
		;;
	esac
	sleep 2
done
