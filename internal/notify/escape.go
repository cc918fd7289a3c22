package notify

import (
	"regexp"
	"strings"
)

// emptyQuotes split a name in two for a chat service, and a shell reads them as nothing.
const emptyQuotes = `""`

// command matches a command that a message suggests. A pod's text can pose as one, so a match earns
// no trust.
var command = regexp.MustCompile("`kubectl [^`]*`")

// lookAlikes replaces each character that some chat service treats as markup with one that looks
// like it. Escaping would not do, because each service has its own escapes, and some have none.
// The first pair spares a tilde that escapeChatMarkup has already made harmless.
var lookAlikes = strings.NewReplacer(
	"~"+emptyQuotes, "~"+emptyQuotes,
	"@", "＠", "#", "＃", "&", "＆", "<", "‹", ">", "›", "[", "［", "]", "］", `\`, "＼", "~", "～", "://", "꞉//",
)

// hostName matches host names and IP addresses, which chat services turn into links even without a
// scheme. It does not match a version, which has neither a letter after a dot nor four numbers.
var hostName = regexp.MustCompile(`\S\.\pL|\d+(\.\d+){3}`)

// escapeChatMarkup makes text safe to post in a chat. Text that comes from pods and nodes must not
// be able to mention anyone, or to link anywhere. The names and versions in a command get empty
// quotes instead of look-alikes, so that the command still works when it is pasted.
func escapeChatMarkup(text string) string {
	text = command.ReplaceAllStringFunc(text, func(match string) string {
		return breakHostNames(strings.ReplaceAll(match, "~", "~"+emptyQuotes), "."+emptyQuotes)
	})
	return breakHostNames(lookAlikes.Replace(text), "․")
}

// breakHostNames replaces the dots of every host name and IP address.
func breakHostNames(text, dot string) string {
	for hostName.MatchString(text) {
		text = hostName.ReplaceAllStringFunc(text, func(match string) string { return strings.ReplaceAll(match, ".", dot) })
	}
	return text
}
