fn main() -> std::process::ExitCode {
    dsh_test::main()
}
