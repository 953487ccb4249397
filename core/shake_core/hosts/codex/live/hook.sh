# `shake install codex` defines `core`, `desk`, `seconds` and `dead` above this line.
event=$(cat)

case $event in
*'"hook_event_name":"SessionEnd"'*)
    # shake's own reload ends the session too, and the user is waiting for it.
    thread=${event#*'"session_id":"'}
    [ -e "$desk/${thread%%'"'*}.json" ] && exit 0
    ;;
esac

gap='( |\\[nt])'
command="\"prompt\":\"$gap*([\$/]shake($gap|\")|shake($gap+(deep|undo|cancel|status|review|auto($gap+[^ \"]+)?))?$gap*\")"
if ! printf %s "$event" | grep -Eiq "$command"; then
    printf %s "$event" | core || printf '{"systemMessage":%s}' "$dead"
    exit 0
fi

# Codex sends a prompt on to the model if its hook fails or hangs. A command must never get there.
answer=$(
    exec 2>/dev/null
    core <<EVENT &
$event
EVENT
    worker=$!
    (trap 'kill $!; exit' TERM; sleep "$seconds" & wait; kill -9 $worker) >/dev/null &
    wait $worker
    kill $!
)
case $answer in
'{'*'}') printf %s "$answer" ;;
*) printf '{"decision":"block","reason":%s}' "$dead" ;;
esac
