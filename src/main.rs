fn main() -> std::process::ExitCode {
    tickswarm::main()
}
