// Package monitoring tests the metrics, the dashboard and the alert rules against one another and
// against their page. The tests with the build tag prometheus need prometheus and promtool on the PATH.
package monitoring
