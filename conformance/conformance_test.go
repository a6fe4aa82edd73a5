// Package conformance runs Gateway API's own suite, unchanged. hack/conformance gives it a cluster.
package conformance

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"sigs.k8s.io/gateway-api/conformance"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/pkg/features"
)

var list = flag.Bool("list", false, "Print the names of the tests for gateways, and run nothing")

func TestMain(m *testing.M) {
	flag.Parse()
	if !*list {
		m.Run()
		return
	}
	for _, test := range tests.ConformanceTests {
		if !slices.Contains(test.Features, features.SupportMesh) {
			fmt.Println(test.ShortName)
		}
	}
}

func TestConformance(t *testing.T) {
	conformance.RunConformance(t)
}
