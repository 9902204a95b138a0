package scripts_test

import (
	"testing"

	"github.com/paddock-zk/paddock/internal/cli/scripts"
	"github.com/paddock-zk/paddock/internal/testenv"
)

func TestStandalone(t *testing.T) { scripts.Standalone(t, testenv.Paddock) }

func TestReadOnly(t *testing.T) { scripts.ReadOnly(t, testenv.Paddock) }

func TestEnsemble(t *testing.T) { scripts.Ensemble(t, testenv.Paddock) }
