package docs_test

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestLinksLeadSomewhere(t *testing.T) {
	for _, link := range mentions(t, "links", func(p page) []string { return p.links }) {
		switch target := must(url.Parse(link.text)); {
		case target.IsAbs(): // no test asks another host
		case target.Path == "":
			checkTarget(t, link, link.path, target.Fragment)
		default:
			checkTarget(t, link, path.Join(path.Dir(link.path), target.Path), target.Fragment)
		}
	}
}

// Alerts and units link to the manual, and comments name its pages.
func TestShippedFilesNamePagesThatExist(t *testing.T) {
	pageName := regexp.MustCompile(`(docs/[\w-]+\.md)(?:#([\w-]+))?`)
	var found []string
	for _, file := range glob("deploy/*/*.yaml", "systemd/*", "cmd/*/*.go", "internal/*/*.go") {
		for _, match := range pageName.FindAllStringSubmatch(read(file), -1) {
			checkTarget(t, mention{file, match[0]}, match[1], match[2])
			found = append(found, match[0])
		}
	}
	some(t, "names of pages", found)
}

func checkTarget(t *testing.T, link mention, file, fragment string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(root, file)); err != nil {
		t.Errorf("%s links to %s, which does not exist", link.path, link.text)
	} else if fragment != "" && !slices.ContainsFunc(parsePage(file).headings, func(heading string) bool { return anchor(heading) == fragment }) {
		t.Errorf("%s links to %s, but there is no such heading", link.path, link.text)
	}
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

// anchor is GitHub's, which differs from goldmark's for "_".
func anchor(heading string) string {
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func TestPathsInTheCheckoutExist(t *testing.T) {
	inCheckout := regexp.MustCompile(`(?:^|[\s=]|\s\./)((?:cmd|deploy|docs|internal|pkg|systemd|test|tools)/[\w/.*-]*[\w*])`)
	for _, m := range mentions(t, "paths", matching(inCheckout)) {
		if len(glob(m.text)) == 0 {
			t.Errorf("%s names %s, which does not exist", m.path, m.text)
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	for _, file := range some(t, "pages", glob("docs/*.md")) {
		if !slices.Contains(pageAt("README.md").links, file) {
			t.Errorf("README.md does not link to %s", file)
		}
	}
}

func TestContributingMapsEveryPackage(t *testing.T) {
	for _, dir := range some(t, "packages", glob("cmd/*", "internal/*", "pkg/*", "test/*", "tools/*")) {
		if !pageAt("CONTRIBUTING.md").hasRow(dir) {
			t.Errorf("CONTRIBUTING.md has no row for %s", dir)
		}
	}
}
