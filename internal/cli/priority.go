package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/spec"
)

// spoutMapping is the JSON of a mapping.
type spoutMapping struct {
	Spout string `json:"spout"`
	spec.Mapping
}

// mappingList is what gale priority prints.
type mappingList struct {
	Mappings []spoutMapping `json:"mappings"`
}

func priorityCommand(g *globals) *cobra.Command {
	var change control.Remap
	cmd := &cobra.Command{
		Use:   "priority NAME [KEY=VALUE...]",
		Short: "List or change a topology's priority mappings",
		Long: `List a topology's priority mappings, or change the values of one. A key is a keyword, a phrase or
a field's value. A change applies to the tuples that are emitted from then on, and lasts through
restarts and rebalances. A new version starts from the values in its program.`,
		Example:           "  gale priority alerts\n  gale priority alerts fire=10 'gas leak=100' --remove drill",
		ValidArgsFunction: g.completeTopology,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if err = topologyName(cmd, args[:min(len(args), 1)]); err == nil {
				change.Set, err = parseValues(args[1:])
			}
			return err
		},
	}
	cmd.Flags().StringVar(&change.Spout, "spout", "", "choose the mappings of this `spout`")
	cmd.Flags().StringVar(&change.Mapping, "mapping", "", "choose the mapping of this `name`")
	cmd.Flags().StringArrayVar(&change.Remove, "remove", nil, "remove this `key`; may be repeated")
	cmd.Flags().BoolVar(&change.Clear, "clear", false, "remove all keys before any are set")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		need := access.Monitor
		if changes(&change) {
			need = access.Full
		}
		return g.withSession(cmd.Context(), need, func(c remote.Session) error {
			s, err := remote.Ask(cmd.Context(), c, func(ctx context.Context) (*spec.Spec, error) { return remap(ctx, c, args[0], &change) })
			if err != nil {
				return err
			}
			list, err := listMappings(s, &change)
			switch {
			case err != nil:
			case *asJSON:
				err = table.WriteJSON(cmd.OutOrStdout(), list)
			default:
				_, err = io.WriteString(cmd.OutOrStdout(), list.text())
			}
			return err
		})
	}
	return cmd
}

func changes(r *control.Remap) bool { return r.Clear || len(r.Set)+len(r.Remove) > 0 }

// parseValues reads KEY=VALUE. A key may hold equals signs itself.
func parseValues(args []string) (map[string]int, error) {
	values := map[string]int{}
	for _, arg := range args {
		at := strings.LastIndexByte(arg, '=')
		value, err := strconv.Atoi(strings.TrimSpace(arg[at+1:]))
		if at < 0 || err != nil || !utf8.ValidString(arg) {
			return nil, exit.Usagef("%.80q is not KEY=VALUE with a whole number, such as fire=10 or 'gas leak=100'", arg)
		}
		if _, twice := values[arg[:at]]; twice {
			return nil, exit.Usagef("%.80q is given twice", arg[:at])
		}
		values[arg[:at]] = value
	}
	return values, nil
}

// remap makes the change, if it is one, and returns the topology's spec.
func remap(ctx context.Context, c remote.Session, name string, change *control.Remap) (*spec.Spec, error) {
	status, err := c.Status(ctx, name)
	if err != nil || !changes(change) {
		return status.Spec, err
	}
	spout, mapping, err := change.Find(status.Spec)
	if err != nil {
		return nil, err
	}
	m, present := &status.Spec.Components[spout].Mappings[mapping], map[string]bool{}
	for key := range m.Values {
		present[m.Fold(key)] = true
	}
	for _, key := range change.Remove {
		if !present[m.Fold(key)] {
			return nil, fmt.Errorf("the mapping %s has no key %.80q to remove; nothing was changed", m.Name, key)
		}
	}
	if _, err := c.Remap(ctx, name, *change); err != nil {
		return nil, err
	}
	status, err = c.Status(ctx, name)
	return status.Spec, err
}

// listMappings returns the mappings that the flags choose.
func listMappings(s *spec.Spec, chosen *control.Remap) (mappingList, error) {
	list := mappingList{Mappings: []spoutMapping{}}
	for i := range s.Components {
		c := &s.Components[i]
		for _, m := range c.Mappings {
			if cmp.Or(chosen.Spout, c.Name) == c.Name && cmp.Or(chosen.Mapping, m.Name) == m.Name {
				list.Mappings = append(list.Mappings, spoutMapping{Spout: c.Name, Mapping: m})
			}
		}
	}
	if len(list.Mappings) == 0 && chosen.Spout+chosen.Mapping != "" {
		_, _, err := chosen.Find(s)
		return list, err
	}
	return list, nil
}

func (l mappingList) text() string {
	type row struct {
		*spoutMapping
		key, value string
	}
	var rows []row
	for _, m := range l.Mappings {
		if len(m.Values) == 0 {
			rows = append(rows, row{spoutMapping: &m})
		}
		byValue := func(a, b string) int { return cmp.Or(cmp.Compare(m.Values[b], m.Values[a]), cmp.Compare(a, b)) }
		for _, key := range slices.SortedFunc(maps.Keys(m.Values), byValue) {
			rows = append(rows, row{&m, strconv.Quote(key), strconv.Itoa(m.Values[key])})
		}
	}
	type column = table.Column[row]
	return cmp.Or(table.Format(rows,
		column{Title: "Spout", Left: true, Cell: func(r row) string { return r.Spout }},
		column{Title: "Mapping", Left: true, Cell: func(r row) string { return r.Name }},
		column{Title: "Kind", Left: true, Cell: func(r row) string { return string(r.Kind) }},
		column{Title: "Key", Left: true, Cell: func(r row) string { return r.key }},
		column{Title: "Value", Cell: func(r row) string { return r.value }},
	), "No priority mappings\n")
}
