// Package objectgate asks the API server whether the objects of a gate are in the state that it waits for.
//
// Its errors go into the status, which is written whenever it changes. So they hold nothing that differs from one try to the next.
package objectgate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/policy"
)

// pageSize bounds the memory that a gate on thousands of objects takes.
const pageSize = "250"

// Check returns nil if every gate is open. Otherwise its error says why the first is closed. One that cannot be evaluated is closed.
// api may be the client of any group, since each request names its whole path.
func Check(ctx context.Context, api rest.Interface, gates []policy.ObjectGate) error {
	for _, gate := range gates {
		if err := check(ctx, api, gate); err != nil {
			return err
		}
	}
	return nil
}

func check(ctx context.Context, api rest.Interface, gate policy.ObjectGate) error {
	resource, err := discover(ctx, api, gate.Resource)
	if err != nil {
		return err
	}
	named := schema.GroupResource{Group: gate.Resource.Group, Resource: resource.Name}
	if named == (schema.GroupResource{Resource: "secrets"}) {
		return errors.New("a gate may not be on Secrets, because status would quote them")
	}
	if !resource.Namespaced {
		gate.Namespace = ""
	}
	var matched bool
	for next, more := "", true; more; more = next != "" {
		page, err := list(ctx, api, resource, gate, next)
		if apierrors.IsForbidden(err) {
			return fmt.Errorf("the coordinator may not list %s%s; grant that to its service account", named, where(gate))
		} else if err != nil {
			return fmt.Errorf("%s cannot be listed (%s)", named, reasonOf(err))
		}
		for _, object := range page.Items {
			if problem := unmet(object, gate.For); problem != "" {
				return fmt.Errorf("%s %s %s", resource.Kind, path.Join(object.GetNamespace(), object.GetName()), problem)
			}
		}
		matched, next = matched || len(page.Items) > 0, page.GetContinue()
	}
	if !matched && gate.For.Kind != policy.ForDelete {
		return fmt.Errorf("there is no %s%s%s", resource.Kind, which(gate), where(gate))
	}
	return nil
}

func list(ctx context.Context, api rest.Interface, resource metav1.APIResource, gate policy.ObjectGate, next string) (*unstructured.UnstructuredList, error) {
	request := api.Get().AbsPath(versionPath(resource.Group, resource.Version)).NamespaceIfScoped(gate.Namespace, gate.Namespace != "").Resource(resource.Name).
		SetHeader("Accept", runtime.ContentTypeJSON).Param("limit", pageSize).Param("continue", next)
	if gate.Name != "" {
		request.Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", gate.Name).String())
	} else if gate.Selector != nil {
		request.Param("labelSelector", gate.Selector.String())
	}
	body, err := request.DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var page unstructured.UnstructuredList
	return &page, page.UnmarshalJSON(body)
}

// discover finds a resource in the first version of its group that serves it. It reads only that
// group, where client-go's mapper would read every group of the cluster, and keep them in memory.
func discover(ctx context.Context, api rest.Interface, wanted schema.GroupResource) (metav1.APIResource, error) {
	group := metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1"}}}
	var err error
	if wanted.Group != "" {
		group, err = get[metav1.APIGroup](ctx, api, path.Join("/apis", wanted.Group))
	}
	for _, version := range group.Versions { // the preferred one comes first
		var served metav1.APIResourceList
		if served, err = get[metav1.APIResourceList](ctx, api, versionPath(wanted.Group, version.Version)); err != nil {
			break
		}
		for _, r := range served.APIResources {
			if !strings.Contains(r.Name, "/") && slices.Contains(append(r.ShortNames, r.Name, r.SingularName, strings.ToLower(r.Kind)), wanted.Resource) {
				r.Group, r.Version = wanted.Group, version.Version
				return r, nil
			}
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return metav1.APIResource{}, fmt.Errorf("the resource %s cannot be looked up (%s)", wanted, reasonOf(err))
	}
	return metav1.APIResource{}, fmt.Errorf("the cluster has no resource %s; name it with its group, as `kubectl api-resources -o name` does", wanted)
}

func get[T metav1.APIGroup | metav1.APIResourceList](ctx context.Context, api rest.Interface, path string) (value T, err error) {
	body, err := api.Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

func versionPath(group, version string) string {
	if group == "" {
		return path.Join("/api", version)
	}
	return path.Join("/apis", group, version)
}

// reasonOf leaves out the error's text, which can differ at each try.
func reasonOf(err error) metav1.StatusReason {
	return cmp.Or(apierrors.ReasonForError(err), "no answer")
}

func which(gate policy.ObjectGate) string {
	switch {
	case gate.Name != "":
		return " named " + gate.Name
	case gate.Selector != nil:
		return " with the labels " + gate.Selector.String()
	}
	return ""
}

func where(gate policy.ObjectGate) string {
	if gate.Namespace == "" {
		return ""
	}
	return " in namespace " + gate.Namespace
}
