// Package mutate makes a property test of a fuzz target. Without -fuzz, Go runs
// a target on its seeds alone.
package mutate

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const mutations = 400

// A piece is a quoted string, a word or any other character.
var piece = regexp.MustCompile(`(?s)"[^"\n]*"|[\w.]+|.`)

var awkward = []string{
	``, `null`, `{}`, `[]`, `""`, `-1`, `1e999`, `2`, `/`, `:`, `,`, `'`, `\`, ` `, "\n", "\x00", "\xff", "\u200b", `"\u001b[2J"`, `"<&>"`,
	`"2027-01-01T00:00:00+24:00"`, `"9999-12-31T23:59:59-23:00"`, `"0000-01-01T00:00:00Z"`, strings.Repeat("é", 500),
}

// Seed adds the examples, and mutations of them that are the same on every run.
func Seed(f *testing.F, examples ...string) {
	for _, example := range examples {
		f.Add(example)
	}
	if flag.Lookup("test.fuzz").Value.String() != "" {
		return // the fuzzer makes its own
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range mutations {
		pieces := piece.FindAllString(examples[i%len(examples)]+" ", -1)
		spares := slices.Concat(awkward, piece.FindAllString(examples[random.IntN(len(examples))], len(awkward)))
		for range 1 + random.IntN(2) {
			at, spare := random.IntN(len(pieces)), spares[random.IntN(len(spares))]
			pieces[at] = []string{spare, spare, pieces[at] + spare}[random.IntN(3)]
		}
		f.Add(strings.Join(pieces, ""))
	}
}
