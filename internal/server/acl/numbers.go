package acl

// Numbers counts lists from 0, in order of first use, so that a snapshot spells each out once.
// The zero value is ready for use.
type Numbers struct {
	all        map[*List]int32
	last       *List // neighbours mostly have the same
	lastNumber int32
}

// Of returns the number of a list, and whether it had one before.
func (n *Numbers) Of(list *List) (number int32, known bool) {
	if list == n.last {
		return n.lastNumber, true
	}
	if number, known = n.all[list]; !known {
		if n.all == nil {
			n.all = make(map[*List]int32)
		}
		number = int32(len(n.all))
		n.all[list] = number
	}
	n.last, n.lastNumber = list, number
	return number, known
}
