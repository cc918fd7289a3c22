package main

import (
	"fmt"
	"html"
	"regexp"
	"strings"
)

const cellWidth, cellHeight, margin = 8.5, 19, 16

var (
	painted = regexp.MustCompile("\x1b\\[([1-9][0-9]*)m(.*?)\x1b\\[0m")
	moves   = regexp.MustCompile("\r|\x1b\\[[0-9]*[HJK]")
)

// svg draws a frame. Each SGR parameter that the plugin uses has a class.
func svg(frame string) string {
	lines := strings.Split(html.EscapeString(moves.ReplaceAllString(frame, "")), "\n")
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%d" xml:space="preserve">
<style>
text { font: 14px "DejaVu Sans Mono", Menlo, Consolas, monospace; white-space: pre; fill: #d4d8de }
.c1 { font-weight: bold } .c2 { fill: #8b929c } .c31 { fill: #ff7b72 } .c32 { fill: #7ee787 } .c33 { fill: #e3b341 } .c36 { fill: #56d4dd }
</style>
<rect width="100%%" height="100%%" rx="8" fill="#14181f"/>
`, columns*cellWidth+2*margin, len(lines)*cellHeight+2*margin)
	for i, line := range lines {
		fmt.Fprintf(&out, "<text x=\"%d\" y=\"%d\">%s</text>\n",
			margin, margin+(i+1)*cellHeight-5, painted.ReplaceAllString(line, `<tspan class="c$1">$2</tspan>`))
	}
	return out.String() + "</svg>\n"
}
