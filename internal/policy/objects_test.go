package policy_test

import (
	"strings"
	"testing"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/test/assert"
)

func gateFor(text string) string { return "gates:\n  objects:\n  - resource: Pods\n    for: " + text }

func TestAGatesStateIsReadAsPeopleTypeItForKubectl(t *testing.T) {
	for text, want := range map[string]string{
		"condition=Ready":                                               "condition=Ready=True",
		"--for=Condition = Ready=false":                                 "condition=Ready=false",
		"jsonpath='{.status.phase}'=Running":                            "jsonpath={.status.phase}=Running",
		"jsonpath=‘{.status.phase}’=“Running”":                          "jsonpath={.status.phase}=Running",
		"--for='jsonpath={.status.phase}=Done'":                         "jsonpath={.status.phase}=Done",
		"jsonpath=status.phase='All is well'":                           "jsonpath={.status.phase}=All is well",
		"jsonpath={$.status.phase} != Failed":                           "jsonpath={.status.phase}!=Failed",
		"jsonpath={.status.podIP}":                                      "jsonpath={.status.podIP}",
		"jsonpath={.status.phase}!=„Failed“":                            "jsonpath={.status.phase}!=Failed",
		"jsonpath={.status.phase}!=`Failed`":                            "jsonpath={.status.phase}!=Failed",
		"jsonpath={.status.lag}=-1":                                     "jsonpath={.status.lag}=-1",
		`jsonpath="{.a[?(@.type==\"B\")].c}"=D`:                         `jsonpath={.a[?(@.type=="B")].c}=D`,
		"Delete":                                                        "delete",
		`jsonpath={.status.conditions[?(@.type=="Ready")].status}=True`: `jsonpath={.status.conditions[?(@.type=="Ready")].status}=True`,
	} {
		assert.Equal(t, text, mustParse(t, gateFor(text)).Settings.Gates.Objects[0].For.String(), want)
	}
}

func TestABadGateIsRefusedWithItsLine(t *testing.T) {
	for file, want := range map[string]string{
		gateFor("Ready"):                                               "line 4: gates.objects.for: is not condition=TYPE,",
		gateFor("condition="):                                          "line 4: gates.objects.for: is not condition=TYPE or",
		gateFor("condition=Ready!=True"):                               "is not condition=TYPE or",
		gateFor("jsonpath={.a}="):                                      "is not jsonpath={PATH}",
		gateFor("jsonpath={.a}==b"):                                    "is not jsonpath={PATH}",
		gateFor("jsonpath={.a}>0"):                                     "is not jsonpath={PATH}",
		gateFor("jsonpath={.a[}=b"):                                    "has a JSONPath that cannot be read",
		gateFor("jsonpath={.a}!=b --timeout=60s"):                      "has a flag of kubectl",
		gateFor("condition=Ready -n db"):                               "has a flag of kubectl",
		gateFor("jsonpath={.a}!=b,c"):                                  "write a gate for each value",
		gateFor("jsonpath={.a}!=b|c"):                                  "write a gate for each value",
		gateFor("jsonpath={.a}!=Fail*"):                                "one exact value",
		gateFor("condition=Ready,Available"):                           "is not condition=TYPE or",
		gateFor("condition=Ready:True"):                                "is not condition=TYPE or",
		"\ngates: {objects: [{resource: pods, for: jsonpath={.a}=b}]}": "line 2: a jsonpath inside { } needs quotes",
		gateFor("delete=true"):                                         "has text after delete",
		gateFor("create\n    name: a\n    selector: b"):                "line 6: gates.objects.selector: cannot be given together with a name",
		gateFor("create\n    name: db-*"):                              "use a selector for several",
		gateFor("create\n    namespace: '*'"):                          "leave the key out for all namespaces",
		"gates: {objects: [{resource: pod/a, for: create}]}":           "goes under the key name",
		"gates: {objects: [{resource: pods}]}":                         "line 1: gates.objects.for: is missing from this gate",
		"gates: {objects: [pods]}":                                     "each gate must be a mapping",
	} {
		if _, err := policy.Parse([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", file, err, want)
		}
	}
}
