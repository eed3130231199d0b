"""What people fill in, such as lab sheets and plate maps, and what a lab's analysers export."""
