package bytemap

// A slot stands for one entry of a leaf. From the top, it has the label of its key, six bits
// with the number of its attachment, and sixteen with the offset of its record.
type slot uint64

// A label is the top of a slot: 32 bits of a key's head, and ten of a hash of its end.
// The hash tells apart most keys whose heads are equal, as those of long siblings are.
type label uint64

const (
	headMask  = 1<<64 - 1<<32
	labelMask = 1<<64 - 1<<22
)

func labelOf(key []byte, prefix int) label {
	const golden = 0x9e3779b97f4a7c15
	hash := (lastBytes(key) + uint64(len(key))) * golden
	return label(headOf(key, prefix)&headMask|hash>>32) & labelMask
}

func (l label) head() uint64 { return uint64(l) & headMask }

func newSlot(l label, attachment, offset int) slot {
	return slot(l) | slot(attachment)<<16 | slot(offset)
}

func (s slot) label() label    { return label(s) & labelMask }
func (s slot) attachment() int { return int(s >> 16 % maxEntries) }
func (s slot) offset() int     { return int(uint16(s)) }
