package notify

import (
	"regexp"
	"strings"
)

// Each chat service has its own escapes, and some have none, so every character
// that one of them acts on gives way to a look-alike.
var lookAlikes = strings.NewReplacer(
	"@", "＠", "#", "＃", "&", "＆", "<", "‹", ">", "›", "[", "［", "]", "］", `\`, "＼", "~", "～", "://", "꞉//",
)

// hostName finds what would be linked with no scheme. A version has no letter
// after a dot, nor four numbers.
var hostName = regexp.MustCompile(`\S\.\pL|\d+(\.\d+){3}`)

// defuse keeps text from pods and nodes from mentioning anyone or linking anywhere.
func escapeChatMarkup(text string) string {
	text = lookAlikes.Replace(text)
	for hostName.MatchString(text) {
		text = hostName.ReplaceAllStringFunc(text, func(match string) string { return strings.ReplaceAll(match, ".", "․") })
	}
	return text
}
