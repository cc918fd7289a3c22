package notify

import (
	"regexp"
	"strings"
)

// lookAlikes replaces each character that some chat service treats as markup with one that looks
// like it. Escaping would not do, because each service has its own escapes, and some have none.
var lookAlikes = strings.NewReplacer(
	"@", "＠", "#", "＃", "&", "＆", "<", "‹", ">", "›", "[", "［", "]", "］", `\`, "＼", "~", "～", "://", "꞉//",
)

// hostName matches host names and IP addresses, which chat services turn into links even without a
// scheme. It does not match a version, which has neither a letter after a dot nor four numbers.
var hostName = regexp.MustCompile(`\S\.\pL|\d+(\.\d+){3}`)

// escapeChatMarkup makes text safe to post in a chat. Text that comes from pods and nodes must not
// be able to mention anyone, or to link anywhere.
func escapeChatMarkup(text string) string {
	text = lookAlikes.Replace(text)
	for hostName.MatchString(text) {
		text = hostName.ReplaceAllStringFunc(text, func(match string) string { return strings.ReplaceAll(match, ".", "․") })
	}
	return text
}
