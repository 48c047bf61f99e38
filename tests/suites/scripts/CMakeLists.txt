add_test(NAME odd/arguments COMMAND sh -c [[printf '<%s>' "$@" "$GREETING" "${REWARP_SUPERVISOR:+recorded}"]] sh "a;b" "" "c d")
set_tests_properties(odd/arguments PROPERTIES ENVIRONMENT GREETING=hello
                     PASS_REGULAR_EXPRESSION "<a.b><><c d><hello><recorded>")
add_test(NAME left_alone COMMAND sh -c [[test -z "$REWARP_SUPERVISOR"]])
