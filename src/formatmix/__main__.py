"""`python -m formatmix`, which is also how torchrun starts the trainer."""

from formatmix.cli import main

if __name__ == "__main__":
    main()
