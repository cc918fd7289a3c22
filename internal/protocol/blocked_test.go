package protocol_test

import (
	"slices"
	"testing"

	"github.com/rota/rota/internal/protocol"
)

func TestWhatAnEntryIncludes(t *testing.T) {
	for _, c := range []struct {
		entry, release string
		want           bool
	}{
		{">4593.2.7", "flatcar/4593.2.10", true},
		{">4593.2.7", "flatcar/4593.2.7", false},
		{"flatcar/>=4593.2.7", "flatcar/4593.2.7", true},
		{"<= Flatcar/4593", "flatcar/4593.0.0", true},
		{"<4593", "flatcar/4593.0.0", false},
		{"<4593", "ubuntu/6.8.0-90-generic", false},
		{"ubuntu/<6.8.0-101", "ubuntu/6.8.0-90-generic", true},
		{"debian/<6.8.0-101", "ubuntu/6.8.0-90-generic", false},
		{"==4593.2.7", "flatcar/4593.2.7", true},
	} {
		entry, err := protocol.ParseEntry(c.entry)
		if got := entry.Includes(protocol.ParseRelease(c.release)); err != nil || got != c.want {
			t.Errorf("%s includes %s: %t, %v; want %t", c.entry, c.release, got, err, c.want)
		}
	}
}

func TestARangeThatIsTypedIntoTheOldKeyBlocks(t *testing.T) {
	if blocked := protocol.ParseBlocked("1.0, >=4600"); !blocked.Has(protocol.ParseRelease("flatcar/4601.0.0")) || blocked.String() != "1.0, >=4600" {
		t.Errorf("got %q", blocked)
	}
}

func TestStoredBlocksAreReadWhole(t *testing.T) {
	blocks, err := protocol.DecodeBlocks(fixture("blocks"))
	if want := (protocol.Blocks{{Release: protocol.Release{OS: "flatcar", Version: ">=4600"}, Reason: "not tried yet"}}); err != nil || !slices.Equal(blocks, want) {
		t.Errorf("got %v, %v", blocks, err)
	}
}
