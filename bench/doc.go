// Package bench measures whole nodes. docs/performance.md has the commands and the figures.
//
// The benchmarks that need Apache Kafka are behind the build tag realkafka.
package bench
