"""Tables as users have them: text files, workbooks, SPSS and Stata files, data frames and lists."""
