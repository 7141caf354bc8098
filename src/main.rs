fn main() {
    reaperd::main()
}
