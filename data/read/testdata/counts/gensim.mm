%%MatrixMarket matrix coordinate real general
4 5 7                                             
1 1 2
1 3 1
3 2 300
3 5 1
4 1 1
4 4 4
4 5 2
