# Prints docs/kernels.md with the compiler's columns filled in. scripts/ptx runs it
# on its rows of resources, and then on the page. Rows of other modules are kept,
# unless `whole` says that there are no others.
function complain(text) { print "docs/kernels.md: " text >"/dev/stderr"; failed = 1 }
function number(cell) { gsub(/,/, "", cell); return cell + 0 }
function commas(n) { return n < 1000 ? n : commas(int(n / 1000)) sprintf(",%03d", n % 1000) }
function units(n, unit) { return int((n + unit - 1) / unit) }

# An H100's multiprocessor has four files of 16,384 registers, handed out 256 at a
# time, and 228 KiB of shared memory, of which each block takes 1 KiB more than it asks.
function resident(threads, registers, shared,    warps, blocks, most, why) {
	warps = units(threads, 32)
	blocks = int(64 / warps)
	if (blocks > 32) { blocks = 32; why = " b" }
	most = int(4 * int(64 / units(registers, 8)) / warps)
	if (most < blocks) { blocks = most; why = " r" }
	most = int(228 * 8 / units(shared + 1024, 128))
	if (most < blocks) { blocks = most; why = " s" }
	return blocks * warps why
}

NR == FNR {
	registers[$1] = $2; spills[$1] = $3 + $4; shared[$1] = $5
	module = $1; sub(/\..*/, "", module); modules[module] = 1
	next
}

/^\| `[a-z_0-9]+\.[A-Za-z_0-9]+` \|/ {
	split($0, cell, / *\| */)
	name = cell[2]; gsub(/`/, "", name)
	module = name; sub(/\..*/, "", module)
	if (name in registers) {
		if (listed[name]++) complain(name " has two rows")
		if (!number(cell[3]) || cell[4] !~ /^[0-9]/ || cell[9] == "" || cell[10] == "") complain("the row of " name " is incomplete")
		else $0 = sprintf("| %s | %s | %s | %d | %d | %s | %s | %s | %s |", cell[2], cell[3], cell[4], registers[name], spills[name], commas(shared[name]),
			resident(number(cell[3]), registers[name], shared[name] + number(cell[4])), cell[9], cell[10])
	} else if (whole || module in modules) {
		complain("there is no kernel " name)
	}
}

{ print }

END {
	for (name in registers) if (!listed[name]) complain("add a row for " name ", with its threads, dynamic shared memory, bytes moved and limit")
	exit failed
}
