package expect

func init() {
	Sets["avx2"] = &Routines{8, tableAVX2, settleAVX2, blendAVX2, addTablesAVX2, addRowsAVX2, addSharesAVX2, collapseAVX2}
	Sets["avx512"] = &Routines{16, tableAVX512, settleAVX512, blendAVX512, addTablesAVX512, addRowsAVX512, addSharesAVX512, collapseAVX512}
}
