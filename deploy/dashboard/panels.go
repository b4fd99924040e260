package main

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

func datasource() common.DataSourceRef {
	return common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}
}

// expand writes out the selectors that every query shares: CLUSTER, and SERVICE for the chosen services in it.
func expand(query string) string {
	const cluster = `namespace="$namespace", job="$job"`
	return strings.NewReplacer("CLUSTER", cluster, "SERVICE", cluster+`, service=~"$service"`).Replace(query)
}

// line is a query, and the legend of its series.
type line struct{ legend, query string }

// graph is a third of the dashboard wide.
func graph(title, unit, description string, lines ...line) *timeseries.PanelBuilder {
	panel := timeseries.NewPanelBuilder().Title(title).Description(description).Datasource(datasource()).
		Span(8).Height(8).Unit(unit).Min(0).FillOpacity(10).ShowPoints(common.VisibilityModeAuto).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdPaletteClassic)).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).
			DisplayMode(common.LegendDisplayModeTable).Placement(common.LegendPlacementBottom).Calcs([]string{"last", "max"})).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	for i, l := range lines {
		panel.WithTarget(prometheus.NewDataqueryBuilder().Datasource(datasource()).
			RefId(string(rune('A' + i))).Expr(expand(l.query)).LegendFormat(l.legend).Range())
	}
	return panel
}

// number is one present value, an eighth of the dashboard wide. Its first colour has no lower bound.
func number(title, unit, description, query, colour string, steps ...dashboard.Threshold) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Description(description).Datasource(datasource()).
		Span(3).Height(4).Unit(unit).GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeValue).
		Orientation(common.VizOrientationAuto).ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdThresholds)).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).
			Steps(append([]dashboard.Threshold{{Color: colour}}, steps...))).
		WithTarget(prometheus.NewDataqueryBuilder().Datasource(datasource()).RefId("A").Expr(expand(query)).Instant())
}

func from(value float64, colour string) dashboard.Threshold {
	return dashboard.Threshold{Value: &value, Color: colour}
}

// labelVariable offers the values that a label has in some series.
func labelVariable(label, title, series string) *dashboard.QueryVariableBuilder {
	query := "label_values(" + expand(series) + ", " + label + ")"
	return dashboard.NewQueryVariableBuilder(label).Label(title).Datasource(datasource()).
		Query(dashboard.StringOrMap{String: &query}).Definition(query).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
}
