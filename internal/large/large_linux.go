package large

import "golang.org/x/sys/unix"

func adviseHugePages(space []byte) {
	_ = unix.Madvise(space, unix.MADV_HUGEPAGE) // advice only: refusing it costs speed alone
}
