// Package outside tests that other people's clients work on Paddock: Apache's
// shell, Java and C clients, Curator and kazoo. Every test runs on Apache's
// server too, which shows that what it expects is what users already get.
package outside
